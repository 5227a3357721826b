"""Reads TensorFlow's files, and turns their graphs into IR."""

from tfport.importer import builders as _builders  # noqa: F401  (fills the registry)
from tfport.importer.builder import DirectBuilder, GraphBuilder, GraphBuilderRegistry, registry
from tfport.importer.context import GraphBuilderContext
from tfport.importer.endpoints import choose_signature
from tfport.importer.formats import read_model
from tfport.importer.model import ImportedModel, import_model
from tfport.importer.signature import Endpoint, ModelSignature
from tfport.importer.source import SourceModel
from tfport.importer.state import StateVariable
from tfport.importer.symbols import SymbolTable
from tfport.importer.tf_form import canonicalize
from tfport.importer.tf_node import TensorName, TFNode
from tfport.importer.updates import GraphUpdate, UpdateQueue

__all__ = [
    "DirectBuilder", "Endpoint", "GraphBuilder", "GraphBuilderContext", "GraphBuilderRegistry", "GraphUpdate",
    "ImportedModel", "ModelSignature", "SourceModel", "StateVariable", "SymbolTable",
    "TFNode", "TensorName", "UpdateQueue", "canonicalize", "choose_signature", "import_model", "read_model", "registry",
]  # fmt: skip
