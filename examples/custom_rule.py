"""Add a rewrite rule: relu(sigmoid(x)) = sigmoid(x)."""

from tfport import ir, passes
from tfport.ir import ops


@passes.rule(ops.Relu)
def drop_relu_after_sigmoid(g, node):
    (x,) = node.inputs
    if not x.made_by(ops.Sigmoid):
        return passes.Skip("the operand may be negative")
    return x


if __name__ == "__main__":
    graph = ir.Graph()
    graph.push(ir.fn.relu(ir.fn.sigmoid(graph.pull("x", ir.DType.F32, ["n"]))), "y")
    print(ir.to_text(passes.optimize(graph)))
