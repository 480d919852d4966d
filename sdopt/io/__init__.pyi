from .graphs import Graph as Graph
from .graphs import read_graph as read_graph
