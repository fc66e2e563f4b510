"""Fits the sentence ranker to the evidence that doctors marked."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression
from torch import nn

from medroute.evidence_effect.index import Index
from medroute.evidence_effect.prompt import Prompt
from medroute.evidence_effect.ranker import Ranker, RankerFile

LEAST_ARTICLES = 8  # a rarer stem is not listed, so the file says nothing about any one article
WIDTH, EPOCHS, PROMPTS_A_STEP = 64, 12, 32


@dataclass
class Case:
    """A training prompt with its indexed article."""

    prompt: Prompt
    index: Index
    marked: NDArray[np.bool_]  # for each sentence: is it marked evidence?
    label: int


def mark(index: Index, spans: Sequence[Sequence[int]]) -> NDArray[np.bool_]:
    """The sentences that share more than a few characters with a span."""
    low, high = np.array([(s.start, s.end) for s in index.sentences]).reshape(-1, 2).T
    marked = np.zeros(len(low), dtype=bool)
    for start, end in spans:
        marked |= np.minimum(high, end) - np.maximum(low, start) > min(8, (end - start) // 2)
    return marked


def fit_ranker(cases: Sequence[Case], seed: int) -> Ranker:
    cases = [case for case in cases if case.marked.any()]
    ranker = Ranker(_word_statistics(cases))
    features = [torch.tensor(ranker.features(case.index, case.prompt), dtype=torch.float32) for case in cases]
    marked = [torch.from_numpy(case.marked) for case in cases]
    ranker.file.layers = [
        (_rounded(layer.weight).tolist(), _rounded(layer.bias).tolist())
        for layer in _fit_network(features, marked, seed)
        if isinstance(layer, nn.Linear)
    ]
    return Ranker(ranker.file)


def _word_statistics(cases: Sequence[Case]) -> RankerFile:
    findings: dict[Index, NDArray[np.bool_]] = {}
    for case in cases:
        findings[case.index] = findings.get(case.index, False) | case.marked
    articles = Counter(term for index in findings for term in set().union(*index.stems))
    sentences = [dict.fromkeys(own) for index in findings for own in index.stems]
    counts = Counter(term for own in sentences for term in own if articles[term] >= LEAST_ARTICLES)
    vectorizer = DictVectorizer()
    bags = vectorizer.fit_transform(
        {"": 0.0} | {term: (len(own) + 1) ** -0.5 for term in own if articles[term] >= len(findings) / 20}
        for own in sentences
    )
    model = LogisticRegression(max_iter=300).fit(bags, np.concatenate(list(findings.values())))
    finding = dict(zip(vectorizer.feature_names_, model.coef_[0].round(3).tolist(), strict=True))
    return RankerFile(
        idf={term: round(float(np.log(len(sentences) / counts[term])), 2) for term in sorted(counts)},
        rare=round(float(np.log(len(sentences) / 2)), 2),
        finding=finding | {"": round(float(model.intercept_[0]), 3)},
    )


def _fit_network(features: list[torch.Tensor], marked: list[torch.Tensor], seed: int) -> nn.Sequential:
    """Each prompt is a softmax over its article's sentences; the marked ones should take the probability."""
    torch.manual_seed(seed)
    hidden = [nn.Linear(features[0].shape[1], WIDTH), nn.ReLU(), nn.Linear(WIDTH, WIDTH), nn.ReLU()]
    network = nn.Sequential(*hidden, nn.Linear(WIDTH, 1))
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=0.05)
    steps = [
        step for _ in range(EPOCHS) for step in torch.split(torch.randperm(len(features)), PROMPTS_A_STEP)
    ]
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 6e-3, total_steps=len(steps))
    for step in steps:
        rows = step.tolist()
        scores = network(torch.cat([features[row] for row in rows]))[:, 0]
        split = scores.split([len(marked[row]) for row in rows])
        log_p = nn.utils.rnn.pad_sequence(list(split), True, -1e4).log_softmax(1)
        wanted = nn.utils.rnn.pad_sequence([marked[row] for row in rows], True)
        any_one = log_p.masked_fill(~wanted, -1e4).logsumexp(1)
        every_one = (log_p * wanted).sum(1) / wanted.sum(1)
        optimizer.zero_grad()
        torch.autograd.backward(-(any_one + every_one).mean())
        optimizer.step()
        schedule.step()
    return network


def _rounded(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.detach().double().round(decimals=4)
