//! Directed graphs, as each variable's list of parents.

pub type Parents = Vec<Vec<usize>>;

/// The variables with parents before children, or else a cycle, in the direction of its edges.
pub fn order(parents: &[Vec<usize>]) -> Result<Vec<usize>, Vec<usize>> {
    let (mut is_seen, mut is_done) = (vec![false; parents.len()], vec![false; parents.len()]);
    let (mut order, mut path) = (Vec::new(), Vec::new());
    for start in 0..parents.len() {
        if !std::mem::replace(&mut is_seen[start], true) {
            path.push((start, parents[start].iter()));
        }
        while let Some((variable, unvisited)) = path.last_mut() {
            match unvisited.next() {
                None => {
                    is_done[*variable] = true;
                    order.push(*variable);
                    path.pop();
                }
                Some(&parent) if is_done[parent] => {}
                Some(&parent) if is_seen[parent] => {
                    let below = path.iter().rev().map(|it| it.0).take_while(|&it| it != parent);
                    return Err([parent].into_iter().chain(below).collect());
                }
                Some(&parent) => {
                    is_seen[parent] = true;
                    path.push((parent, parents[parent].iter()));
                }
            }
        }
    }
    Ok(order)
}

/// Marks the variables in `from` and all their ancestors.
pub(super) fn ancestry<'a>(
    n_variables: usize,
    from: impl Iterator<Item = usize>,
    parents: impl Fn(usize) -> &'a [usize],
) -> Vec<bool> {
    let (mut is_marked, mut unvisited) = (vec![false; n_variables], Vec::from_iter(from));
    while let Some(variable) = unvisited.pop() {
        if !std::mem::replace(&mut is_marked[variable], true) {
            unvisited.extend(parents(variable));
        }
    }
    is_marked
}
