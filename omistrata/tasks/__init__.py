"""One file for each type of task: its outcome, loss, output columns and metrics."""

from omistrata.tasks.classification import Classification
from omistrata.tasks.clustering import Clustering
from omistrata.tasks.regression import Regression
from omistrata.tasks.survival import Survival
from omistrata.tasks.task_type import TaskType

TASK_TYPES: dict[str, TaskType] = {one.name: one for one in (Classification(), Regression(), Survival(), Clustering())}
