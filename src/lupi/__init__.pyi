# Written by `python -m tests.write_stub`.
# isort: skip_file
# fmt: off
from lupi.auto.classifier import AutoClassifier as AutoClassifier
from lupi.auto.regressor import AutoRegressor as AutoRegressor
from lupi.boosting.bags import BagBoostingClassifier as BagBoostingClassifier
from lupi.boosting.table import IncompleteBoostingClassifier as IncompleteBoostingClassifier
from lupi.boosting.tagger import SequenceTagger as SequenceTagger
from lupi.core.capabilities import Capabilities as Capabilities
from lupi.messages import Doubt as Doubt
from lupi.messages import HiddenInformationWarning as HiddenInformationWarning
from lupi.messages import Note as Note
from lupi.methods.adaboost_plus import AdaBoostPlusClassifier as AdaBoostPlusClassifier
from lupi.methods.distillation import DistillationClassifier as DistillationClassifier
from lupi.methods.distillation import DistillationRegressor as DistillationRegressor
from lupi.methods.lir import LIRClassifier as LIRClassifier
from lupi.methods.lir import LIRRegressor as LIRRegressor
from lupi.methods.lir_rpr import LIRRPRClassifier as LIRRPRClassifier
from lupi.methods.margin_transfer import MarginTransferClassifier as MarginTransferClassifier
from lupi.methods.multi_task import MultiTaskClassifier as MultiTaskClassifier
from lupi.methods.multi_view import MultiViewClassifier as MultiViewClassifier
from lupi.methods.plain import PlainClassifier as PlainClassifier
from lupi.methods.plain import PlainRegressor as PlainRegressor
from lupi.methods.rank_transfer import RankTransferClassifier as RankTransferClassifier
from lupi.methods.rpr import RPRClassifier as RPRClassifier
from lupi.methods.rpr import RPRRegressor as RPRRegressor
from lupi.methods.svm2k import SVM2KClassifier as SVM2KClassifier
from lupi.methods.svm_plus import SVMPlusClassifier as SVMPlusClassifier
from lupi.methods.two_stage import TwoStageClassifier as TwoStageClassifier
from lupi.model_selection.splits import LabelledSplit as LabelledSplit
from lupi.workflow.comparison import compare as compare
from lupi.workflow.describing import describe as describe
from lupi.workflow.evaluation import evaluate as evaluate
from lupi.workflow.explanation import explain as explain
from lupi.workflow.model_card import model_card as model_card
from lupi.workflow.model_files import load as load
from lupi.workflow.model_files import save as save
from lupi.workflow.onnx_export import to_onnx as to_onnx
from lupi.workflow.prediction import predict as predict
from lupi.workflow.selection import select as select
from lupi.workflow.table_model import TableModel as TableModel

__version__: str
__all__: list[str]
