"""CRF training and tagging beside CRFsuite, and the built-in models' accuracy."""

import re
import tempfile
import time
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import sepset as ss
from benchmarks.harness import ALONE, Timing, compared, data_file, duration, in_fresh_process, timed
from sepset.formats.text.corpus import read_corpus

_FOLDER = tempfile.TemporaryDirectory()
_PEER_MODEL = str(Path(_FOLDER.name) / "ewt.crfsuite")


@cache
def corpus(name: str) -> tuple[list[list[str]], Any]:
    found = read_corpus(data_file(f"tagging/{name}"))
    return found.sentences, found.tags


def ewt(part: str) -> tuple[list[list[str]], Any]:
    return corpus(f"en_ewt-ud-{part}.conllu.gz")


def nineteen_attributes(words: list[str]) -> list[list[str]]:
    lower = ["<s>", "<s>", *(word.lower() for word in words), "</s>", "</s>"]
    classes = (re.sub(r"\d+", "d", re.sub("[a-z]+", "x", re.sub("[A-Z]+", "X", word))) for word in words)
    shapes = ["<s>", *classes, "</s>"]
    return [
        [
            *(
                "bias",
                "w=" + word,
                "l=" + (own := lower[i + 2]),
                "s-1=" + shapes[i],
                "s=" + shapes[i + 1],
                "s+1=" + shapes[i + 2],
            ),
            *("l-2=" + lower[i], "l-1=" + lower[i + 1], "l+1=" + lower[i + 3], "l+2=" + lower[i + 4]),
            *(f"b-={lower[i + 1]} {own}", f"b+={own} {lower[i + 3]}"),
            *(
                "x1=" + own[-1:],
                "x2=" + own[-2:],
                "x3=" + own[-3:],
                "x4=" + own[-4:],
                "p1=" + own[:1],
                "p2=" + own[:2],
                "p3=" + own[:3],
            ),
        ]
        for i, word in enumerate(words)
    ]


def _train_peer(x: Any, y: Any, **settings: Any) -> float:
    import pycrfsuite

    trainer = pycrfsuite.Trainer(params={"c2": 0.1, "feature.possible_transitions": True} | settings, verbose=False)
    for each in zip(x, y, strict=True):
        trainer.append(*each)
    trainer.train(_PEER_MODEL)
    return float(trainer.logparser.last_iteration["loss"])


class _Reached(Exception):
    pass


def training() -> str:
    """From lists of strings, until our objective is at or under the one at which CRFsuite stops."""
    x, y = list(map(nineteen_attributes, ewt("train")[0])), ewt("train")[1]
    ss.CRF.fit(ss.Sequences(x[:50]), ss.Sequences(y[:50]), max_iter=3)
    peer = Timing(0, 0, 0) if ALONE else timed(partial(_train_peer, x, y), 0, least=1)
    seen: list[ss.Progress] = []

    def watch(step: ss.Progress) -> None:
        seen.append(step)
        if step.objective <= peer.answer:
            raise _Reached

    start = time.perf_counter()
    try:
        ss.CRF.fit(ss.Sequences(x), ss.Sequences(y), c2=0.1, tol=1e-5 if ALONE else 0, callback=watch)
        assert ALONE
    except _Reached:
        pass
    ours = Timing(seconds := time.perf_counter() - start, seconds, None)
    outcome = f"{seen[-1].iteration} iterations to {seen[-1].objective:,.1f}"
    return f"{duration(seconds)}; {outcome}" if ALONE else f"{compared(ours, {'CRFsuite': peer})}; {outcome}"


@cache
def tagger() -> Timing:
    return timed(partial(ss.Tagger.fit, *ewt("train")), 0, least=1)


def tagging() -> str:
    """Our tagger has more than twice the features, so the tags differ; it must be the more accurate."""
    sentences, tags = (a + b for a, b in zip(ewt("dev"), ewt("test"), strict=True))
    ours, words = timed(partial(tagger().answer.tag, sentences)), sum(map(len, sentences))
    rate = f"{words / ours.seconds:,.0f} words a second"
    if ALONE:
        return rate
    import pycrfsuite

    if not Path(_PEER_MODEL).exists():
        _train_peer(list(map(nineteen_attributes, ewt("train")[0])), ewt("train")[1], max_iterations=50)
    (model := pycrfsuite.Tagger()).open(_PEER_MODEL)
    peer = timed(lambda: [model.tag(nineteen_attributes(sentence)) for sentence in sentences])
    right = [
        sum(a == b for own in zip(each.answer, tags, strict=True) for a, b in zip(*own, strict=True))
        for each in (ours, peer)
    ]
    assert right[0] >= right[1]
    return f"{compared(ours, {'CRFsuite': peer})}; {rate}"


def memory_and_loading() -> str:
    path = str(Path(_FOLDER.name) / "tagger.json.gz")
    peak, _ = in_fresh_process(f"from benchmarks.crf import ewt\nss.save(ss.Tagger.fit(*ewt('train')), {path!r})")
    _, printed = in_fresh_process(f"""
        ss.Tagger, ss.load
        start = time.perf_counter()
        ss.load({path!r})
        print(time.perf_counter() - start)
    """)
    return f"trains in {duration(tagger().seconds)}, peak {peak:.0f} MB; loads in {duration(float(printed))}"


def english() -> str:
    crf, hmm = (each.evaluate(*ewt("test")).accuracy for each in (tagger().answer, ss.Tagger.fit(*ewt("train"), "hmm")))
    return f"CRF {crf:.2%}, HMM {hmm:.2%}"


def chinese(segmenting: bool) -> str:
    train, test = corpus("zh_gsdsimp-ud-train.iob2.gz"), corpus("zh_gsdsimp-ud-test.iob2")
    crf, hmm = (
        ss.Segmenter.fit(train[0], model).evaluate(test[0])
        if segmenting
        else ss.Tagger.fit(*train, model).evaluate(*test)
        for model in ("crf", "hmm")
    )
    return f"CRF {100 * crf.f1:.1f}, HMM {100 * hmm.f1:.1f}"


ROWS: dict[str, Callable[[], str]] = {
    "training on EWT, 19 attributes a word": training,
    "tagging, from words to tags": tagging,
    "the default tagger on EWT": memory_and_loading,
    "test accuracy, English parts of speech": english,
    "test F1, Chinese words": partial(chinese, True),
    "test F1, Chinese entities": partial(chinese, False),
}
