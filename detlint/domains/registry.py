"""Every domain, in the order in which they hear of an event."""

from __future__ import annotations

from detlint.domains.common.destinations import Destinations
from detlint.domains.common.loops import Loops
from detlint.domains.common.origins import Origins
from detlint.domains.construction.apps import Apps
from detlint.domains.construction.builders import Builders
from detlint.domains.construction.choices import Choices
from detlint.domains.construction.command_line import CommandLine
from detlint.domains.construction.configurations import Configurations
from detlint.domains.construction.lookups import Lookups
from detlint.domains.construction.paths import Paths
from detlint.domains.construction.registries import Registries
from detlint.domains.dropout.dropout_calls import DropoutCalls
from detlint.domains.dropout.dropout_layers import DropoutLayers
from detlint.domains.dropout.evaluation_data import EvaluationSets
from detlint.domains.dropout.feeding import Feeding
from detlint.domains.dropout.fresh_layers import FreshLayers
from detlint.domains.dropout.frozen_flags import FrozenFlags
from detlint.domains.dropout.hidden_layers import HiddenLayers
from detlint.domains.dropout.masks import Masks
from detlint.domains.dropout.occasions import Occasions
from detlint.domains.dropout.zeroed_rates import ZeroedRates
from detlint.domains.generators.data_sets import DataSets
from detlint.domains.generators.doubts import SeedDoubts
from detlint.domains.generators.entropy import FreshSeeds
from detlint.domains.generators.epochs import Epochs
from detlint.domains.generators.families import Families
from detlint.domains.generators.keys import Keys
from detlint.domains.generators.options import Options
from detlint.domains.generators.processes import Processes
from detlint.domains.generators.resumes import Resumes
from detlint.domains.generators.seeding import Generators
from detlint.domains.generators.simulators import Simulators
from detlint.domains.gradients.autograd import Autograd
from detlint.domains.gradients.outputs import Outputs
from detlint.domains.modes.built_models import BuiltModels
from detlint.domains.modes.call_facts import CallFacts
from detlint.domains.modes.drivers import Drivers
from detlint.domains.modes.focus import Focus
from detlint.domains.modes.gradient_needs import GradientNeeds
from detlint.domains.modes.idle_switches import IdleSwitches
from detlint.domains.modes.layers import Layers
from detlint.domains.modes.lost_models import LostModels
from detlint.domains.modes.model_calls import ModelCalls
from detlint.domains.modes.module_classes import ModuleClasses
from detlint.domains.modes.module_methods import ModuleMethods
from detlint.domains.modes.reach import Reaching
from detlint.domains.modes.subjects import Subjects
from detlint.domains.modes.switching import Modes
from detlint.domains.ops.deferred import DeferredOps
from detlint.domains.ops.indexed_updates import IndexedUpdates
from detlint.domains.ops.memory import Memory
from detlint.domains.ops.op_rows import Ops
from detlint.domains.ops.results import Results
from detlint.domains.ops.tensors import Tensors
from detlint.domains.order.elements import SetElements
from detlint.domains.order.listings import Listings
from detlint.domains.order.orders import Orders
from detlint.domains.switches.changes import SwitchChanges
from detlint.domains.switches.environment import Environment
from detlint.domains.switches.misuse import SwitchMisuse
from detlint.domains.switches.switch_state import Switches
from detlint.domains.switches.variables import Variables
from detlint.interp.domain import Domain

DOMAINS: tuple[type[Domain], ...] = (
    # These listen to calls that the next ones answer.
    Occasions,
    FreshLayers,
    Feeding,
    Families,
    ZeroedRates,
    GradientNeeds,
    # These give library calls their results. One that answers hides the call from the rest.
    Choices,
    Lookups,
    Registries,
    Configurations,
    ModuleMethods,
    Autograd,
    Switches,
    DeferredOps,
    Modes,
    ModuleClasses,
    Outputs,
    ModelCalls,
    DropoutCalls,
    Builders,
    Drivers,
    Layers,
    Ops,
    Results,
    Tensors,
    Memory,
    Focus,
    # These only listen.
    Reaching,
    Apps,
    CommandLine,
    Paths,
    Subjects,
    CallFacts,
    LostModels,
    IdleSwitches,
    BuiltModels,
    Loops,
    Destinations,
    DataSets,
    DropoutLayers,
    EvaluationSets,
    FreshSeeds,
    Environment,
    Generators,
    FrozenFlags,
    HiddenLayers,
    IndexedUpdates,
    Listings,
    Masks,
    Options,
    SeedDoubts,
    Epochs,
    Keys,
    Processes,
    Resumes,
    Simulators,
    SetElements,
    Orders,
    Origins,
    SwitchChanges,
    SwitchMisuse,
    Variables,
)
