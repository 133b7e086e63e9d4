"""The registry: every kind of model, and every file format of another program.

Whatever differs from one kind of model to the next is named here, and nowhere else: its class, how it is stored, how
it is shown, the `fit` commands that learn it, and what it can do. `load`, `save`, `plot`, `explain`, the explorer and
the verbs of the command all read these tables, so a new kind is its own code and one entry in `KINDS`.

Code is named by text, as "package.module" or "package.module:name", and `resolve` imports it when it is needed. So
only the kind in use is ever imported, and this module needs nothing but the standard library.
"""

import pkgutil
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any


def resolve(reference: str) -> Any:
    """Import the module, class or function that an entry names."""
    return pkgutil.resolve_name(reference)


class Ability(Enum):
    """Something that a model can do. A verb asks for one of these, and never for the name of a kind.

    The first three are the families: they say what sort of data a model is a model of.
    """

    # It scores whole sequences, as `models.protocols.SequenceModel` says.
    MODELS_SEQUENCES = auto()
    # It scores, draws and answers queries on the rows of a table, as a `FactorModel` does.
    MODELS_TABLES = auto()
    # It labels or cuts sentences, and is evaluated on a corpus.
    MODELS_TEXT = auto()

    # It decodes, streams, checks, forecasts and samples hidden states, given any covariates, as an `HMM` does.
    HIDDEN_STATES = auto()
    # It forecasts and samples from a given start, and has hitting times, as a `MarkovChain` does.
    OBSERVED_STATES = auto()
    # It does the same from rates, at times that the user names, as a `ContinuousChain` does.
    OBSERVED_IN_TIME = auto()
    # It gives each whole sequence a class, as an `HMMClassifier` does.
    CLASSIFIES_SEQUENCES = auto()
    # It fills a table's blanks and is evaluated on predicting a column, as a `BayesNet` is.
    PREDICTS_COLUMNS = auto()
    # It has a conditional probability table for each variable.
    PROBABILITY_TABLES = auto()
    # It filters, smooths, forecasts and samples named variables through time, as a `DynamicNet` does.
    REPEATS_A_SLICE = auto()
    # It has decisions and utilities, and `solve` gives its best policy, as an `InfluenceDiagram` does.
    DECIDES = auto()
    # It has `to_bayesnet(steps)`.
    UNROLLS = auto()
    # Its scoring and decoding take `device="cuda"`.
    RUNS_ON_GPU = auto()
    # It labels each step of a sentence, and gives spans, probabilities and the best labellings.
    LABELS_STEPS = auto()
    # It takes sentences as lists of words.
    TAGS_WORDS = auto()
    # It cuts text into words.
    SEGMENTS_TEXT = auto()
    # It holds where a stream of steps stands, as a `Filter` does.
    RESUMES_STREAM = auto()


@dataclass(frozen=True)
class FileFormat:
    """Another program's format for models."""

    # A module with `read(data, encoding)` and `write(model)`, the format's `NAME`, and its rules for the names of
    # `VARIABLES` and `STATES`.
    module: str
    extensions: tuple[str, ...]  # the usual one first
    holds: tuple[str, ...]  # the kinds of model that can be saved in it


FILE_FORMATS = [
    FileFormat("sepset.formats.networks.bif", (".bif",), holds=("bayesnet",)),
    FileFormat("sepset.formats.networks.xmlbif", (".xmlbif", ".bifxml", ".xml"), holds=("bayesnet", "influence")),
    FileFormat("sepset.formats.networks.hugin", (".net",), holds=("bayesnet", "influence")),
    FileFormat("sepset.formats.networks.xdsl", (".xdsl",), holds=("bayesnet", "dynamic", "influence")),
    FileFormat("sepset.formats.networks.uai", (".uai",), holds=("bayesnet", "mrf")),
]


@dataclass(frozen=True)
class Kind:
    """One kind of model. What a kind does not have is left out of its entry.

    A model's results carry its `kind` too, and are shown by the same `summary` and `plots`.
    """

    name: str  # the `kind` of its class, and of its files
    model: str | None = None  # its class
    relatives: tuple[str, ...] = ()  # other classes that are explained in the same way, but cannot be saved

    # A module with the `RECORD` that its files hold, `write(model)` and `read(record)`.
    schema: str | None = None
    # A function `(model, rename)` that gives the bytes of another program's file and each change in words, for a kind
    # that the format's own `write` does not take.
    exporter: str | None = None
    # A module with `summary(subject)`, for people, and `facts(subject)`, for JSON.
    summary: str | None = None
    # A module with `plot(subject, data)`.
    plots: str | None = None
    # A function `(model)` that gives its graph as an `Outline`, for DOT files and for `plot_structure`.
    outline: str | None = None
    # A function `(model, data, ...)` that yields the working, block by block.
    explanation: str | None = None
    # The class of its page in the explorer, built from the model and, if `page_takes_data`, the data.
    page: str | None = None
    page_takes_data: bool = True

    fit_commands: Mapping[str, str] = field(default_factory=dict)  # the function of each `sepset fit NAME`
    abilities: tuple[Ability, ...] = ()
    # A function `(model, path, selection, reading)` that reads a file of sequences as this model needs them.
    sequence_reader: str | None = None
    # A function `(model, text)` that reads one typed sequence. Without it, the model takes the text itself.
    typed_reader: str | None = None
    # Whether `show --json` prints its parameters. The weights of a model of text are far too many.
    prints_parameters: bool = True
    # What `score` advises when the data has probability zero.
    advice_if_impossible: str | None = None
    # What to do in place of a verb that is refused for this kind.
    instead_of: Mapping[str, str] = field(default_factory=dict)

    @property
    def file_formats(self) -> list[FileFormat]:
        """The formats of other programs that it can be saved in, besides JSON and TOML."""
        return [file_format for file_format in FILE_FORMATS if self.name in file_format.holds]

    def can(self, ability: Ability) -> bool:
        """Whether models of this kind have an ability."""
        return ability in self.abilities


_EVALUATE_TEXT = "`sepset evaluate MODEL DATA` scores it on text that has the right answers"
_GRAPHS_IN_PYTHON = "Its input is a `FeatureGraph`, which has no file, so use it from Python"

KINDS = [
    Kind(
        "hmm",
        model="sepset.models.hmm.model:HMM",
        schema="sepset.formats.stored.hmm",
        summary="sepset.views.hmm.summary",
        plots="sepset.views.hmm.plots",
        explanation="sepset.views.explain.hmm:explain",
        page="sepset.views.explorer.hmm:hmm_page",
        fit_commands={"hmm": "sepset.cli.fit_hmm:command"},
        abilities=(Ability.MODELS_SEQUENCES, Ability.HIDDEN_STATES, Ability.UNROLLS, Ability.RUNS_ON_GPU),
        sequence_reader="sepset.formats.series.for_model:read_for",
        typed_reader="sepset.formats.series.typed:from_typed",
        advice_if_impossible="`sepset decode` names the step",
    ),
    Kind(
        "hmm-classifier",
        model="sepset.models.hmm.classifier:HMMClassifier",
        schema="sepset.formats.stored.hmm_classifier",
        summary="sepset.views.hmm_classifier.summary",
        plots="sepset.views.hmm_classifier.plots",
        explanation="sepset.views.explain.classifier:explain",
        typed_reader="sepset.formats.series.typed:from_typed",
        abilities=(Ability.CLASSIFIES_SEQUENCES,),
        sequence_reader="sepset.formats.series.for_model:read_for",
    ),
    Kind(
        "filter",
        model="sepset.models.hmm.streaming:Filter",
        schema="sepset.formats.stored.filter",
        abilities=(Ability.RESUMES_STREAM,),
    ),
    Kind(
        "chain",
        model="sepset.models.chain.model:MarkovChain",
        schema="sepset.formats.stored.chain",
        summary="sepset.views.chain.summary",
        plots="sepset.views.chain.plots",
        explanation="sepset.views.explain.chain:explain",
        page="sepset.views.explorer.chain:ChainPage",
        page_takes_data=False,
        fit_commands={"chain": "sepset.cli.fit_chain:command"},
        abilities=(Ability.MODELS_SEQUENCES, Ability.OBSERVED_STATES),
        sequence_reader="sepset.formats.series.for_model:read_for",
        typed_reader="sepset.formats.series.typed:from_typed",
        advice_if_impossible="Fit with --smoothing to allow transitions that were never seen",
    ),
    Kind(
        "continuous-chain",
        model="sepset.models.continuous.model:ContinuousChain",
        schema="sepset.formats.stored.continuous_chain",
        summary="sepset.views.continuous.summary",
        plots="sepset.views.continuous.plots",
        explanation="sepset.views.explain.continuous_chain:explain",
        page="sepset.views.explorer.continuous_chain:ContinuousChainPage",
        page_takes_data=False,
        abilities=(Ability.MODELS_SEQUENCES, Ability.OBSERVED_IN_TIME),
        sequence_reader="sepset.formats.series.visits:read_for",
    ),
    Kind(
        "birth-death",
        model="sepset.models.chain.birth_death:BirthDeath",
        schema="sepset.formats.stored.birth_death",
        summary="sepset.views.birth_death.summary",
        plots="sepset.views.birth_death.plots",
        explanation="sepset.views.explain.birth_death:explain",
    ),
    Kind(
        "bayesnet",
        model="sepset.models.bayesnet.model:BayesNet",
        schema="sepset.formats.stored.bayesnet",
        summary="sepset.views.bayesnet.summary",
        plots="sepset.views.bayesnet.plots",
        outline="sepset.models.bayesnet.outline:outline",
        explanation="sepset.views.explain.bayesnet:explain",
        page="sepset.views.explorer.network:NetworkPage",
        fit_commands={
            "bayesnet": "sepset.cli.fit_network:bayesnet",
            "naive-bayes": "sepset.cli.fit_network:naive_bayes",
        },
        abilities=(Ability.MODELS_TABLES, Ability.PREDICTS_COLUMNS, Ability.PROBABILITY_TABLES),
        advice_if_impossible="`sepset query --rows` names the cells that conflict",
    ),
    Kind(
        "influence",
        model="sepset.models.influence.model:InfluenceDiagram",
        schema="sepset.formats.stored.influence",
        outline="sepset.models.influence.outline:outline",
        summary="sepset.views.influence.summary",
        plots="sepset.views.influence.plots",
        explanation="sepset.views.explain.diagram:explain",
        page="sepset.views.explorer.diagram:DiagramPage",
        abilities=(Ability.DECIDES,),
        instead_of={"decode": "`sepset solve MODEL` gives its best choices"},
    ),
    Kind(
        "dynamic",
        model="sepset.models.dynamic.model:DynamicNet",
        summary="sepset.views.dynamic.summary",
        plots="sepset.views.dynamic.plots",
        outline="sepset.models.dynamic.outline:outline",
        explanation="sepset.views.explain.dynamic:explain",
        page="sepset.views.explorer.dynamic:DynamicPage",
        fit_commands={"dynamic": "sepset.cli.fit_dynamic:command"},
        abilities=(Ability.MODELS_SEQUENCES, Ability.REPEATS_A_SLICE),
        sequence_reader="sepset.formats.series.slices:read_for",
        typed_reader="sepset.formats.series.typed_slices:from_typed",
        advice_if_impossible="`sepset decode` names the step",
        schema="sepset.formats.stored.dynamic",
        exporter="sepset.formats.networks.xdsl_dynamic:export",
    ),
    Kind(
        "dynamic-filter",
        model="sepset.models.dynamic.streaming:DynamicFilter",
        schema="sepset.formats.stored.dynamic_filter",
        abilities=(Ability.RESUMES_STREAM,),
    ),
    Kind(
        "mrf",
        model="sepset.models.mrf.model:MRF",
        schema="sepset.formats.stored.mrf",
        summary="sepset.views.mrf.summary",
        plots="sepset.views.mrf.plots",
        outline="sepset.models.mrf.outline:outline",
        explanation="sepset.views.explain.mrf:explain",
        page="sepset.views.explorer.network:NetworkPage",
        abilities=(Ability.MODELS_TABLES,),
        instead_of={"decode": "`sepset query MODEL --best` gives its likeliest states"},
        advice_if_impossible="`sepset query --rows` names the cells that conflict",
    ),
    Kind(
        "crf",
        model="sepset.models.crf.model:CRF",
        relatives=("sepset.models.crf.functions:FunctionCRF",),
        schema="sepset.formats.stored.crf",
        summary="sepset.views.crf.summary",
        plots="sepset.views.crf.plots",
        explanation="sepset.views.explain.crf:explain",
        page="sepset.tasks.exploring:text_page",
        abilities=(Ability.MODELS_TEXT, Ability.LABELS_STEPS, Ability.RUNS_ON_GPU),
        typed_reader="sepset.tasks.reading:typed_features",
        prints_parameters=False,
        instead_of={"score": _EVALUATE_TEXT},
    ),
    Kind(
        "graph-crf",
        model="sepset.models.crf.graph:GraphCRF",
        schema="sepset.formats.stored.graph_crf",
        summary="sepset.views.crf.summary",
        plots="sepset.views.crf.plots",
        explanation="sepset.views.explain.graph_crf:explain",
        instead_of=dict.fromkeys(("decode", "score", "evaluate"), _GRAPHS_IN_PYTHON),
    ),
    Kind(
        "matrix-crf",
        model="sepset.models.crf.matrices:MatrixCRF",
        schema="sepset.formats.stored.matrix_crf",
        summary="sepset.views.crf.matrices",
        plots="sepset.views.crf.matrices",
        explanation="sepset.views.explain.matrix_crf:explain",
        page="sepset.views.explorer.labellings:MatrixPage",
        page_takes_data=False,
        instead_of={
            "decode": "Its matrices hold its input, so `sepset show MODEL` gives its best labelling with no data",
            "score": "Its matrices hold its input, so `sepset explain MODEL --path LABELS` scores a labelling",
        },
    ),
    Kind(
        "tagger",
        model="sepset.models.tagging.tagger:Tagger",
        schema="sepset.formats.stored.tagger",
        summary="sepset.views.crf.summary",
        plots="sepset.views.crf.plots",
        explanation="sepset.views.explain.crf:explain",
        page="sepset.tasks.exploring:text_page",
        fit_commands={"tagger": "sepset.cli.fit_text:tagger"},
        abilities=(Ability.MODELS_TEXT, Ability.LABELS_STEPS, Ability.TAGS_WORDS),
        prints_parameters=False,
        instead_of={"score": _EVALUATE_TEXT},
    ),
    Kind(
        "segmenter",
        model="sepset.models.tagging.segmenter:Segmenter",
        schema="sepset.formats.stored.segmenter",
        summary="sepset.views.crf.summary",
        plots="sepset.views.crf.plots",
        explanation="sepset.views.explain.crf:explain",
        page="sepset.tasks.exploring:text_page",
        fit_commands={"segmenter": "sepset.cli.fit_text:segmenter"},
        abilities=(Ability.MODELS_TEXT, Ability.SEGMENTS_TEXT),
        prints_parameters=False,
        instead_of={"score": _EVALUATE_TEXT},
    ),
    # A link graph is read from a list of edges, and has no model file.
    Kind(
        "pagerank",
        model="sepset.models.pagerank.graph:LinkGraph",
        relatives=("sepset.models.pagerank.ranks:Ranks", "sepset.models.pagerank.many:RankTable"),
        summary="sepset.views.pagerank.summary",
        plots="sepset.views.pagerank.plots",
        explanation="sepset.views.explain.pagerank:explain",
    ),
    # Results that several kinds of model share: the answers of networks and fields, and evaluations.
    Kind("factored", summary="sepset.views.factored.summary", plots="sepset.views.factored.plots"),
    Kind("forecasts", summary="sepset.views.forecasts", plots="sepset.views.forecasts"),
    Kind("information", summary="sepset.views.information.summary", plots="sepset.views.information.plots"),
    Kind("evaluation", summary="sepset.views.evaluation.summary", plots="sepset.views.evaluation.plots"),
    Kind("numbers", summary="sepset.views.evaluation.numbers", plots="sepset.views.evaluation.number_plots"),
    Kind("sensitivity", summary="sepset.views.sensitivity.summary", plots="sepset.views.sensitivity.plots"),
    Kind("effects", summary="sepset.views.effects.summary", plots="sepset.views.effects.plots"),
    Kind("comparison", summary="sepset.views.bayesnet.comparison", plots="sepset.views.bayesnet.comparison"),
    Kind("table", summary="sepset.views.table.summary"),  # a data file, as it was read
]


def named(name: str) -> Kind:
    """The entry with this name."""
    for kind in KINDS:
        if kind.name == name:
            return kind
    raise KeyError(f"no kind of model named {name!r} is listed in sepset.kinds")


def find(subject: object, *, relatives: bool = False) -> Kind | None:
    """The entry whose class `subject` is an instance of, if any. With `relatives`, those classes count too.

    Classes are compared by name, so that none has to be imported.
    """
    ancestry = {f"{ancestor.__module__}:{ancestor.__qualname__}" for ancestor in type(subject).__mro__}
    for kind in KINDS:
        if kind.model in ancestry:
            return kind
        if relatives and ancestry.intersection(kind.relatives):
            return kind
    return None


def of(model: object) -> Kind:
    """The entry of something that is known to be a model."""
    kind = find(model, relatives=True)
    if kind is None:
        raise KeyError(f"the class {type(model).__name__} is not listed in sepset.kinds")
    return kind


def able_to(*abilities: Ability) -> list[Kind]:
    """The kinds that have any of these abilities."""
    return [kind for kind in KINDS if any(map(kind.can, abilities))]


def stored() -> list[Kind]:
    """The kinds that have model files."""
    return [kind for kind in KINDS if kind.schema is not None]
