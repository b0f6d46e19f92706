//! Scores a panel of rows against a group of queries, in each kind of instructions.

use std::arch::x86_64::*;

use bytemuck::{cast, cast_mut, cast_ref};

/// The rows that are scored together.
pub const PANEL: usize = 64;

/// For each row of a panel, an integer or four signed bytes.
pub type Line = [__m512i; 4];

pub trait Tile {
    /// Four unsigned bytes of a query, as the instructions take them.
    type Code: Copy;

    fn code(four: i32) -> Self::Code;

    /// A row's score is x·q - ⌊‖x‖² / 2⌋, so its squared distance is ‖q‖² - 2 score, or one more.
    /// Returns, for each query, which rows reach its bar, and writes the scores of those.
    ///
    /// # Safety
    ///
    /// The processor must have the instructions.
    unsafe fn score<const GROUP: usize>(
        lines: &[Line],
        codes: &[[Self::Code; GROUP]],
        bars: &[i32; GROUP],
        scores: &mut [Line; GROUP],
    ) -> [u64; GROUP];
}

pub struct Vnni;

impl Tile for Vnni {
    type Code = i32;

    fn code(four: i32) -> i32 {
        four
    }

    #[target_feature(enable = "avx512f,avx512vnni")]
    unsafe fn score<const GROUP: usize>(
        lines: &[Line],
        codes: &[[i32; GROUP]],
        bars: &[i32; GROUP],
        scores: &mut [Line; GROUP],
    ) -> [u64; GROUP] {
        let mut sums = [lines[0]; GROUP];
        for (line, codes) in lines[1..].iter().zip(codes) {
            for query in 0..GROUP {
                let four = _mm512_set1_epi32(codes[query]);
                for part in 0..4 {
                    sums[query][part] = _mm512_dpbusd_epi32(sums[query][part], four, line[part]);
                }
            }
        }
        let mut passed = [0; GROUP];
        for query in 0..GROUP {
            let ([a, b, c, d], bar) = (sums[query], _mm512_set1_epi32(bars[query]));
            let most = _mm512_max_epi32(_mm512_max_epi32(a, b), _mm512_max_epi32(c, d));
            if _mm512_cmpge_epi32_mask(most, bar) != 0 {
                scores[query] = [a, b, c, d];
                for (part, sums) in [a, b, c, d].into_iter().enumerate() {
                    passed[query] |= u64::from(_mm512_cmpge_epi32_mask(sums, bar)) << (16 * part);
                }
            }
        }
        passed
    }
}

/// AVX2's product of bytes saturates, so this widens them to 16 bits. It takes `VECTORS` of eight
/// rows at a time.
pub struct Avx2<const VECTORS: usize>;

impl<const VECTORS: usize> Tile for Avx2<VECTORS> {
    /// The even bytes, and the odd ones.
    type Code = [i32; 2];

    fn code(four: i32) -> [i32; 2] {
        [four & 0x00FF_00FF, (four >> 8) & 0x00FF_00FF]
    }

    #[target_feature(enable = "avx2")]
    unsafe fn score<const GROUP: usize>(
        lines: &[Line],
        codes: &[[[i32; 2]; GROUP]],
        bars: &[i32; GROUP],
        scores: &mut [Line; GROUP],
    ) -> [u64; GROUP] {
        let mut passed = [0; GROUP];
        for stretch in 0..8 / VECTORS {
            let of =
                |line: &Line| cast_ref::<_, [__m256i; 8]>(line).as_chunks::<VECTORS>().0[stretch];
            let mut sums = [of(&lines[0]); GROUP];
            // Both halves in one loop would need more registers than there are.
            for half in 0..2 {
                for (line, codes) in lines[1..].iter().zip(codes) {
                    let mut rows = of(line);
                    for bytes in &mut rows {
                        let high = if half == 0 { _mm256_slli_epi16::<8>(*bytes) } else { *bytes };
                        *bytes = _mm256_srai_epi16::<8>(high);
                    }
                    for (sums, code) in sums.iter_mut().zip(codes) {
                        let two = _mm256_set1_epi32(code[half]);
                        for (sum, rows) in sums.iter_mut().zip(rows) {
                            *sum = _mm256_add_epi32(*sum, _mm256_madd_epi16(rows, two));
                        }
                    }
                }
            }
            for query in 0..GROUP {
                let below = _mm256_set1_epi32(bars[query] - 1);
                let reaching = |sums| _mm256_movemask_ps(cast(_mm256_cmpgt_epi32(sums, below)));
                let most =
                    sums[query].into_iter().fold(sums[query][0], |a, b| _mm256_max_epi32(a, b));
                if reaching(most) != 0 {
                    for (part, sums) in (stretch * VECTORS..).zip(sums[query]) {
                        cast_mut::<_, [__m256i; 8]>(&mut scores[query])[part] = sums;
                        passed[query] |= (reaching(sums) as u64) << (8 * part);
                    }
                }
            }
        }
        passed
    }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::runtime::random::stream;

    /// The processor must have the instructions of `T`.
    fn equals_the_plain_sum<T: Tile, const GROUP: usize>() {
        let random = &mut stream(0, &[]);
        for depth in [1, 3, 40] {
            // Half of the bytes are at the ends of their range, where a product could saturate.
            let mut four = || {
                i32::from_le_bytes([(); 4].map(|()| match random.random() {
                    true => random.random(),
                    false => [0, 127, 128, 255][random.random_range(0..4)],
                }))
            };
            let mut lines: Vec<[i32; PANEL]> =
                (0..=depth).map(|_| [(); PANEL].map(|()| four())).collect();
            lines[0] = lines[0].map(|it| it >> 16);
            let queries: Vec<[i32; GROUP]> =
                (0..depth).map(|_| [(); GROUP].map(|()| four())).collect();
            let expected = |query: usize, row: usize| {
                let pairs = lines[1..].iter().zip(&queries).flat_map(|(line, codes)| {
                    line[row].to_le_bytes().into_iter().zip(codes[query].to_le_bytes())
                });
                lines[0][row] + pairs.map(|(x, q)| i32::from(x as i8) * i32::from(q)).sum::<i32>()
            };
            let bars = std::array::from_fn(|query| expected(query, 7));
            let codes: Vec<_> = queries.iter().map(|it| it.map(T::code)).collect();
            let (panel, mut scores) =
                (bytemuck::pod_collect_to_vec(&lines), [cast([0; PANEL]); GROUP]);
            // SAFETY: the caller has checked.
            let passed = unsafe { T::score(&panel, &codes, &bars, &mut scores) };
            for (query, row) in (0..GROUP * PANEL).map(|at| (at / PANEL, at % PANEL)) {
                let (score, has_passed) = (expected(query, row), passed[query] >> row & 1 == 1);
                assert_eq!(has_passed, score >= bars[query]);
                assert!(!has_passed || cast::<_, [i32; PANEL]>(scores[query])[row] == score);
            }
        }
    }

    #[test]
    fn every_tile_that_this_processor_runs_equals_the_plain_sum() {
        if is_x86_feature_detected!("avx2") {
            equals_the_plain_sum::<Avx2<8>, 1>();
            equals_the_plain_sum::<Avx2<2>, 6>();
        }
        if is_x86_feature_detected!("avx512vnni") {
            equals_the_plain_sum::<Vnni, 1>();
            equals_the_plain_sum::<Vnni, 6>();
        }
    }
}
