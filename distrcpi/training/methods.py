"""How the parts of the loop are put together: in small rounds, in large ones, or by the textbook."""

from distrcpi.allocators import Allocator
from distrcpi.allocators.auto import Auto
from distrcpi.allocators.uniform import Uniform
from distrcpi.estimation.candidates import CandidateChooser, LikelyActions, training_candidates
from distrcpi.estimation.states import sampled_states, visited_states
from distrcpi.evaluation.presets import allowance_for
from distrcpi.learning.critics import NoCritic
from distrcpi.learning.labels import Advantages
from distrcpi.learning.online.policy import OnlineLearner
from distrcpi.models.dynamics import SimulatorDynamics
from distrcpi.models.model import Model
from distrcpi.models.spaces import MANY_ACTIONS, Spaces
from distrcpi.policies import cache
from distrcpi.policies.predictors.curves import Curve
from distrcpi.training.history import KEPT_EVIDENCE
from distrcpi.training.loop import Method
from distrcpi.training.parts.acceptance import AcceptAll, AcceptIfNoWorse
from distrcpi.training.parts.allocation import Allocation
from distrcpi.training.parts.fitting import Continuing, Fitting, Refitting
from distrcpi.training.parts.scanning import Scanning, Shortlisting
from distrcpi.training.parts.sizes import Given, LongHorizon, ManyRounds, OneRound, OneStepRounds, Prices, Sizes
from distrcpi.training.parts.states import DrawnStates, Exploration, FixedStates, GivenStates, StateSource, WalkedStates
from distrcpi.training.parts.stopping import AfterIterations, AtDeadline, AtEffort, FirstOf, Stopping
from distrcpi.training.presets import given_states, has_open_states, sampler_of, state_count
from distrcpi.training.settings import Settings

_CANDIDATES = 6
# More where episodes end, since a good policy keeps away from the states that it must learn about.
_EXPLORATION = Exploration(endless=0.2, episodic=0.5)
_BUDGET_TO_ALLOCATE = 8  # where the user chose an allocator, or labels that need errors, and left the budget open
_TIE_WEIGHT = 0.1
_LEAST_WORK = 10.0  # six iterations


def assemble(model: Model, settings: Settings, started: float, stored: int) -> Method:
    """From complete settings, for a call that `started` by `time.monotonic` and found so many iterations `stored`."""
    stopping = _stopping(model, settings, started, stored)
    if settings["textbook"]:
        return _textbook_method(model, settings, stopping)
    if isinstance(settings["learner"], OnlineLearner):
        return _in_small_rounds(model, settings, stopping)
    return _in_large_rounds(model, settings, stopping)


def _in_small_rounds(model: Model, settings: Settings, stopping: Stopping) -> Method:
    """Left to itself, `auto` here chooses before the rollouts, since stopping on the returns seen would bias them."""
    is_auto = isinstance(settings["allocator"], Auto) and settings["budget"] is None
    chooses_ahead = is_auto and settings["labels"] == Advantages()
    allocator = Uniform() if chooses_ahead else settings["allocator"]
    has_outputs = not model.spaces.n_pair_features
    candidates = LikelyActions(model, _CANDIDATES) if chooses_ahead and has_outputs else training_candidates(model)
    scanning = _scanning(model)
    share = scanning.share_of(model.spaces.n_actions)
    return Method(
        sizes=_small_rounds(model, settings, candidates, chooses_ahead),
        scanning=scanning,
        states=_fresh_states(settings, merges_repeats=not chooses_ahead),
        allocation=_allocation(settings, allocator, candidates, stratified=chooses_ahead),
        fitting=Continuing(settings["labels"], _TIE_WEIGHT, settings["learner"], opening_rounds=4),
        critic=settings["critic"],
        acceptance=AcceptIfNoWorse(doubt=2.0, tolerated_loss=0.01, share_of_steps=share / 16),
        stopping=stopping,
    )


def _in_large_rounds(model: Model, settings: Settings, stopping: Stopping) -> Method:
    candidates = training_candidates(model)
    scanning = _scanning(model)
    share = scanning.share_of(model.spaces.n_actions)
    return Method(
        sizes=_one_round(model, settings, candidates, growth=0.5),
        scanning=scanning,
        states=_states(settings, _EXPLORATION),
        allocation=_allocation(settings, settings["allocator"], candidates, stratified=False),
        fitting=Refitting(
            settings["labels"], _TIE_WEIGHT, settings["learner"], warm_start=True, reused_iterations=KEPT_EVIDENCE
        ),
        critic=settings["critic"],
        acceptance=AcceptIfNoWorse(doubt=0.0, tolerated_loss=0.0, share_of_steps=share / 4),
        stopping=stopping,
    )


def _textbook_method(model: Model, settings: Settings, stopping: Stopping) -> Method:
    """That of Gabillon, Lazaric and Ghavamzadeh (2010)."""
    candidates = training_candidates(model)
    learner = settings["learner"]
    if isinstance(learner, OnlineLearner):
        fitting: Fitting = Continuing(settings["labels"], 0.0, learner, opening_rounds=0)
    else:
        fitting = Refitting(settings["labels"], 0.0, learner, warm_start=False, reused_iterations=0)
    return Method(
        sizes=_one_round(model, settings, candidates, growth=0.0),
        scanning=Scanning(),
        states=_states(settings, Exploration()),
        allocation=_allocation(settings, settings["allocator"], candidates, stratified=False),
        fitting=fitting,
        critic=settings["critic"],
        acceptance=AcceptAll(),
        stopping=stopping,
    )


def _stopping(model: Model, settings: Settings, started: float, stored: int) -> Stopping:
    rules: list[Stopping] = []
    if settings["iterations"] is not None:
        rules.append(AfterIterations(settings["iterations"]))
    if settings["time_limit"]:
        rules.append(AtDeadline(stored, started + settings["time_limit"]))
    if settings["effort"] or not rules:
        is_online = isinstance(settings["learner"], OnlineLearner)
        waits_for_critic = is_online and settings["critic"].incremental
        rules.append(AtEffort(settings["effort"] or 1.0, _LEAST_WORK, waits_for_critic, model.objective.goal))
    return FirstOf(rules)


def _scanning(model: Model) -> Scanning:
    rates_by_features = model.spaces.n_pair_features or model.action_features is not None
    return Shortlisting(MANY_ACTIONS) if rates_by_features and model.spaces.n_actions > MANY_ACTIONS else Scanning()


def _training_passes(model: Model) -> int:
    spaces = model.spaces
    return min(spaces.passes, MANY_ACTIONS) if spaces.n_pair_features else spaces.passes


def _has_critic(settings: Settings) -> bool:
    return settings["critic"] != NoCritic()


def _states(settings: Settings, exploration: Exploration) -> StateSource:
    states = given_states(settings)
    if states is not None:
        return GivenStates(states)
    kind = FixedStates if settings["sampling"] == "fixed" else DrawnStates
    return kind(sampler=sampler_of(settings), exploration=exploration)


def _fresh_states(settings: Settings, merges_repeats: bool) -> StateSource:
    if settings["sampling"] == "visited":
        return WalkedStates(
            sampler=visited_states,
            exploration=_EXPLORATION,
            merges_repeats=merges_repeats,
            usual_chance=0.02,
            searching_chance=0.6,
        )
    if settings["sampling"] == "redrawn":
        return DrawnStates(sampler=sampled_states, exploration=_EXPLORATION, merges_repeats=merges_repeats)
    return _states(settings, _EXPLORATION)


def _allocation(settings: Settings, allocator: Allocator, candidates: CandidateChooser, stratified: bool) -> Allocation:
    return Allocation(allocator, candidates, settings["paired"], stratified, settings["critic"].incremental)


def _given_sizes(settings: Settings) -> Given:
    return Given(state_count(settings), settings["budget"], settings["horizon"])


def _long_horizon(model: Model, settings: Settings) -> LongHorizon:
    first_weight = 0.01 if model.compiles else 0.37
    return LongHorizon(first_weight, endless=64 if _has_critic(settings) else 256)


def most_default_states(model: Model) -> int:
    """Of an iteration that is one round. Integer states repeat, and are then merged."""
    return 2000 if model.compiles and model.spaces.integer_states else 1000


def _one_round(model: Model, settings: Settings, candidates: CandidateChooser, growth: float) -> OneRound:
    """The first iteration's rollouts get as many steps as evaluation is allowed.

    Slow steps do most good as single, short rollouts in many states.
    """
    compiles = model.compiles
    return OneRound(
        _given_sizes(settings),
        candidates,
        _long_horizon(model, settings),
        first_steps=allowance_for(model).steps,
        growth=growth,
        least_states=most_default_states(model) if compiles else 100,
        most_states=most_default_states(model),
        least_budget=2 if compiles else 1,
        fixed_states=settings["sampling"] == "fixed",
        has_critic=_has_critic(settings),
    )


def _small_rounds(model: Model, settings: Settings, candidates: CandidateChooser, chooses_ahead: bool) -> Sizes:
    """Slow steps allow only few states in a round, so each round's examples serve for several."""
    if not has_open_states(settings):
        return _one_round(model, settings, candidates, growth=0.5)
    compiles = model.compiles
    shards, shard_states = (2, 1024) if compiles else (8, 32)
    suits_one_step = model.spaces.parts and compiles and chooses_ahead and settings["critic"].incremental
    return (OneStepRounds if suits_one_step and settings["horizon"] is None else ManyRounds)(
        _given_sizes(settings),
        candidates,
        _long_horizon(model, settings),
        _prices(model),
        shards=shards if chooses_ahead else 1,
        shard_states=shard_states if chooses_ahead else shards * shard_states,
        window=0 if compiles else 4096,
        least_budget=1 if chooses_ahead else _BUDGET_TO_ALLOCATE,
        most_replicates=48 if compiles else 1,
        passes=_training_passes(model),
        has_critic=_has_critic(settings),
        critic_learns_each_round=settings["critic"].incremental,
    )


def _prices(model: Model) -> Prices:
    """They make the default work take about the same time on every model, as far as its sizes can tell."""
    spaces = model.spaces
    if not isinstance(model.dynamics, SimulatorDynamics):
        step = 3e-5  # an environment must be copied too
        return Prices(state=3 * step, step=step, repeated_step=step, evaluated_step=step)
    passes = _training_passes(model)
    if not model.compiles:
        step = 1e-5
        return Prices(3 * step, step * passes, repeated_step=step * passes, evaluated_step=step * spaces.passes)
    step = 1e-7 * (1 + (spaces.state_size + spaces.n_features + _outputs(spaces) / 2) / 50)
    whole_step = step * passes
    repeated_step = 0.18 * whole_step if cache.can_hold(spaces) else whole_step
    evaluated_step = repeated_step if passes == 1 else step * spaces.passes  # such models seldom repeat a state
    return Prices(45 * step, whole_step, repeated_step, evaluated_step)


def _outputs(spaces: Spaces) -> float:
    """What one pass of the network gives. A level that is read off a curve costs a sixteenth of an output."""
    if spaces.n_pair_features:
        return 1
    return Curve.over(spaces.n_actions).n_outputs + spaces.n_actions / 16 if spaces.quantities else spaces.n_actions
