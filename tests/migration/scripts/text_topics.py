"""Sparse text features, classified in one go, in batches, and with several labels."""

import numpy as np
from sklearn.feature_extraction.text import CountVectorizer, HashingVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression, Perceptron
from sklearn.metrics import f1_score
from sklearn.model_selection import cross_val_predict
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import BernoulliNB, MultinomialNB
from sklearn.neighbors import NearestNeighbors
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MultiLabelBinarizer
from sklearn.svm import LinearSVC

random = np.random.default_rng(0)
topics = {
    "food": "bread soup oven salt recipe",
    "space": "orbit rocket moon launch star",
    "sport": "goal team match coach score",
}
filler = [f"word{at}" for at in range(40)]
labels = random.choice(list(topics), 450).tolist()
texts = [" ".join(random.choice(topics[it].split() * 3 + filler, 15)) for it in labels]

results = []
for model in MultinomialNB(alpha=0.1), BernoulliNB(), LinearSVC(C=0.5, dual="auto"), Perceptron():
    predicted = cross_val_predict(make_pipeline(TfidfVectorizer(), model), texts, labels, cv=3)
    results.append(f1_score(labels, predicted, average="macro"))

counter = CountVectorizer()
counts = counter.fit_transform(texts)
bayes = MultinomialNB().fit(counts, labels)
for label, logs in zip(bayes.classes_, bayes.feature_log_prob_, strict=True):
    print(label, counter.get_feature_names_out()[np.argsort(logs)[-5:]])
results += [
    *bayes.feature_count_.sum(axis=1),
    *bayes.predict_proba(counter.transform(["moon soup"]))[0],
]

hasher, online = HashingVectorizer(n_features=2**10, alternate_sign=False), MultinomialNB()
for start in range(0, 400, 100):
    batch = slice(start, start + 100)
    online.partial_fit(hasher.transform(texts[batch]), labels[batch], classes=np.unique(labels))
results.append(online.score(hasher.transform(texts[400:]), labels[400:]))

tags = MultiLabelBinarizer().fit_transform(
    [[label] + ["first"] * ("word0" in text) for label, text in zip(labels, texts, strict=True)]
)
results.append(
    OneVsRestClassifier(LogisticRegression(max_iter=500)).fit(counts, tags).score(counts, tags)
)
distances, _ = NearestNeighbors(n_neighbors=3, metric="cosine").fit(counts).kneighbors(counts[0])
results += list(distances[0])
