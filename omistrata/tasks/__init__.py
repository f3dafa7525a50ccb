"""One file for each type of task: its outcome, loss, output columns and metrics.

To add a type, subclass `TaskType` in a new file and list it below. The report then draws its generic view, unless
`omistrata.report.task_views` has one for it.
"""

from omistrata.tasks.classification import Classification
from omistrata.tasks.clustering import Clustering
from omistrata.tasks.regression import Regression
from omistrata.tasks.survival import Survival
from omistrata.tasks.task_type import TaskType

TASK_TYPES: dict[str, TaskType] = {
    task_type.name: task_type for task_type in (Classification(), Regression(), Survival(), Clustering())
}
