"""Right engines in many styles. Each has the same ops, and a bug is planted by editing its text."""

from learner_engines import CLOSURES, LOCAL_GRADIENTS, edited

_START = """
import dataclasses, enum, math
import numpy
def lift(x): return x if isinstance(x, Value) else Value(x)
def ordered(root, inputs):
    order, seen = [], set()
    def visit(node):
        if id(node) not in seen:
            seen.add(id(node))
            for each in inputs(node): visit(each)
            order.append(node)
    visit(root)
    return order[::-1]
"""

ONE_BIG_BACKWARD = """
class Value:
    def __init__(self, data, parents=(), op=None, power=None):
        self.data, self.grad, self.parents, self.op, self.power = data, 0, list(parents), op, power
    def __add__(self, z): z = lift(z); return Value(self.data + z.data, [self, z], "add")
    def __mul__(self, z): z = lift(z); return Value(self.data * z.data, [self, z], "mul")
    def __pow__(self, n): return Value(self.data**n, [self], "pow", n)
    def tanh(self): return Value(math.tanh(self.data), [self], "tanh")
    def exp(self): return Value(math.exp(self.data), [self], "exp")
    def relu(self): return Value(max(self.data, 0), [self], "ReLU")
    def backward(self):
        self.grad = 1
        for v in ordered(self, lambda v: v.parents):
            if not v.parents: continue
            a, b, g = v.parents[0], v.parents[-1], v.grad
            if v.op == "add": a.grad += g; b.grad += g
            elif v.op == "mul": a.grad += b.data * g; b.grad += a.data * g
            elif v.op == "pow": a.grad += v.power * a.data ** (v.power - 1) * g
            elif v.op == "tanh": a.grad += (1 - v.data**2) * g
            elif v.op == "exp": a.grad += v.data * g
            elif v.op == "ReLU": a.grad += (a.data > 0) * g
"""

LEFT_AND_RIGHT = """
Kind = enum.Enum("Kind", "LEAF PLUS TIMES POWER TANH EXP RELU")
class Value:
    def __init__(self, value, kind=Kind.LEAF, left=None, right=None, name=None):
        self.value, self.adjoint, self.name = value, 0.0, name
        self.kind, self.left, self.right = kind, left, right
    def __add__(self, z): z = lift(z); return Value(self.value + z.value, Kind.PLUS, self, z)
    def __mul__(self, z): z = lift(z); return Value(self.value * z.value, Kind.TIMES, self, z)
    def __pow__(self, z): z = lift(z); return Value(self.value**z.value, Kind.POWER, self, z)
    def tanh(self): return Value(math.tanh(self.value), Kind.TANH, self)
    def exp(self): return Value(math.exp(self.value), Kind.EXP, self)
    def relu(self): return Value(max(self.value, 0.0), Kind.RELU, self)
    def step(self):
        a, b, g = self.left, self.right, self.adjoint
        match self.kind:
            case Kind.PLUS: a.adjoint += g; b.adjoint += g
            case Kind.TIMES: a.adjoint += b.value * g; b.adjoint += a.value * g
            case Kind.POWER: a.adjoint += b.value * a.value ** (b.value - 1) * g
            case Kind.TANH: a.adjoint += (1 - self.value**2) * g
            case Kind.EXP: a.adjoint += self.value * g
            case Kind.RELU: a.adjoint += (a.value > 0) * g
    def backprop(self):
        self.adjoint = 1.0
        for v in ordered(self, lambda v: filter(None, [v.left, v.right])): v.step()
"""

A_CLASS_FOR_EACH_OP = """
class Value:
    def __init__(self, data, *args): self.data, self.grad, self.args = data, 0.0, args
    def __add__(self, z): return Add(self, lift(z))
    def __mul__(self, z): return Mul(self, lift(z))
    def __pow__(self, n): return Pow(self, n)
    def tanh(self): return Tanh(math.tanh(self.data), self)
    def exp(self): return Exp(math.exp(self.data), self)
    def relu(self): return ReLU(max(0, self.data), self)
    def _backward(self, g): pass
    def backward(self):
        self.grad = 1.0
        for v in ordered(self, lambda v: v.args): v._backward(v.grad, *v.args)
class Add(Value):
    def __init__(self, a, b): super().__init__(a.data + b.data, a, b)
    def _backward(self, g, a, b): a.grad += g; b.grad += g
class Mul(Value):
    def __init__(self, a, b): super().__init__(a.data * b.data, a, b)
    def _backward(self, g, a, b): a.grad += b.data * g; b.grad += a.data * g
class Pow(Value):
    def __init__(self, a, n): super().__init__(a.data**n, a); self.n = n
    def _backward(self, g, a): a.grad += self.n * a.data ** (self.n - 1) * g
class Tanh(Value):
    def _backward(self, g, a): a.grad += (1 - self.data**2) * g
class Exp(Value):
    def _backward(self, g, a): a.grad += self.data * g
class ReLU(Value):
    def _backward(self, g, a): a.grad += (a.data > 0) * g
"""

AS_IN_PYTORCH = """
class Function:
    def __init__(self, *inputs, n=None): self.inputs, self.n = inputs, n
class AddBackward(Function):
    def apply(self, g, a, b): return g, g
class MulBackward(Function):
    def apply(self, g, a, b): return b.data * g, a.data * g
class PowBackward(Function):
    def apply(self, g, a): return [self.n * a.data ** (self.n - 1) * g]
class TanhBackward(Function):
    def apply(self, g, a): return [(1 - math.tanh(a.data)**2) * g]
class ExpBackward(Function):
    def apply(self, g, a): return [math.exp(a.data) * g]
class ReluBackward(Function):
    def apply(self, g, a): return [(a.data > 0) * g]
def lift(x): return x if isinstance(x, Value) else Value(x, requires_grad=False)
class Value:
    def __init__(self, data, grad_fn=None, requires_grad=True):
        self.data, self.grad, self.grad_fn, self.requires_grad = data, None, grad_fn, requires_grad
    def __add__(self, z): z = lift(z); return Value(self.data + z.data, AddBackward(self, z))
    def __mul__(self, z): z = lift(z); return Value(self.data * z.data, MulBackward(self, z))
    def __pow__(self, n): return Value(self.data**n, PowBackward(self, n=n))
    def tanh(self): return Value(math.tanh(self.data), TanhBackward(self))
    def exp(self): return Value(math.exp(self.data), ExpBackward(self))
    def relu(self): return Value(max(0, self.data), ReluBackward(self))
    def backward(self):
        grads = {self: 1.0}
        for v in ordered(self, lambda v: v.grad_fn.inputs if v.grad_fn else ()):
            if v.grad_fn:
                for x, g in zip(v.grad_fn.inputs, v.grad_fn.apply(grads[v], *v.grad_fn.inputs)):
                    grads[x] = grads.get(x, 0) + g
            elif v.requires_grad: v.grad = (v.grad or 0) + grads[v]
"""

EDGES_AND_RECURSION = """
class Value:
    def __init__(self, data, edges=()): self.data, self.grad, self.edges = data, 0, edges
    def __add__(a, b):
        b = lift(b)
        return Value(a.data + b.data, [(a, lambda g: g), (b, lambda g: g)])
    def __mul__(a, b):
        b = lift(b)
        return Value(a.data * b.data, [(a, lambda g: b.data * g), (b, lambda g: a.data * g)])
    def __pow__(a, n): return Value(a.data**n, [(a, lambda g: n * a.data ** (n - 1) * g)])
    def tanh(a): t = math.tanh(a.data); return Value(t, [(a, lambda g: (1 - t**2) * g)])
    def exp(a): e = math.exp(a.data); return Value(e, [(a, lambda g: e * g)])
    def relu(a): return Value(max(0, a.data), [(a, lambda g: (a.data > 0) * g)])
    def backward(self, g=1.0):
        self.grad += g
        for node, pull in self.edges: node.backward(pull(g))
"""

A_DATACLASS = """
@dataclasses.dataclass
class Value:
    data: float
    inputs: tuple = ()
    vjp: object = None
    grad: float = 0.0
    def __add__(a, b): b = lift(b); return Value(a.data + b.data, (a, b), lambda g: (g, g))
    def __mul__(a, b):
        b = lift(b)
        return Value(a.data * b.data, (a, b), lambda g: (b.data * g, a.data * g))
    def __pow__(a, n): return Value(a.data**n, (a,), lambda g: [n * a.data ** (n - 1) * g])
    def tanh(a): t = math.tanh(a.data); return Value(t, (a,), lambda g: [(1 - t**2) * g])
    def exp(a): e = math.exp(a.data); return Value(e, (a,), lambda g: [e * g])
    def relu(a): return Value(max(0, a.data), (a,), lambda g: [(a.data > 0) * g])
    def backward(self):
        order = ordered(self, lambda v: v.inputs)
        for v in order: v.grad = 0.0
        self.grad = 1.0
        for v in order:
            for x, share in zip(v.inputs, v.vjp(v.grad) if v.vjp else ()): x.grad += share
"""

A_TAPE_IN_FLOAT32 = """
class Value:
    tape = []
    def __init__(self, data):
        self.data, self.grad, self.back = numpy.float32(data), numpy.float32(0), None
        self.index = len(Value.tape)
        Value.tape.append(self)
    def __add__(a, b):
        b = lift(b); out = Value(a.data + b.data)
        def back(): g = out.grad; a.grad += g; b.grad += g
        out.back = back; return out
    def __mul__(a, b):
        b = lift(b); out = Value(a.data * b.data)
        def back(): g = out.grad; a.grad += b.data * g; b.grad += a.data * g
        out.back = back; return out
    def __pow__(a, n):
        out = Value(a.data**n)
        def back(): g = out.grad; a.grad += n * a.data ** (n - 1) * g
        out.back = back; return out
    def tanh(a):
        out = Value(numpy.tanh(a.data))
        def back(): g = out.grad; a.grad += (1 - out.data**2) * g
        out.back = back; return out
    def exp(a):
        out = Value(numpy.exp(a.data))
        def back(): g = out.grad; a.grad += out.data * g
        out.back = back; return out
    def relu(a):
        out = Value(max(0, a.data))
        def back(): g = out.grad; a.grad += (a.data > 0) * g
        out.back = back; return out
    def backward(self):
        self.grad = numpy.float32(1)
        while Value.tape:
            if back := Value.tape.pop().back: back()
"""

PLAIN_FUNCTIONS = """
class Value:
    def __init__(self, data, *pairs):
        self.data, self.grad, self.slopes = data, 0, {}
        for node, slope in pairs: self.slopes[node] = self.slopes.get(node, 0) + slope
def add(a, b): b = lift(b); return Value(a.data + b.data, (a, 1), (b, 1))
def mul(a, b): b = lift(b); return Value(a.data * b.data, (a, b.data), (b, a.data))
def power(a, n): return Value(a.data**n, (a, n * a.data ** (n - 1)))
def tanh(a): t = math.tanh(a.data); return Value(t, (a, (1 - t**2)))
def exp(a): e = math.exp(a.data); return Value(e, (a, e))
def relu(a): return Value(max(0, a.data), (a, (a.data > 0)))
def backward(root):
    root.grad = 1
    for v in ordered(root, lambda v: v.slopes):
        for node, slope in v.slopes.items(): node.grad += slope * v.grad
"""

_POWER = ("**", "- 1)", "- 2)")
_TANH = ("tanh", "(1 - ", "(1 + ")
_RELU = ("relu", "> 0)", "> -9)")
_USUAL = [_POWER, _TANH, _RELU]
_RETURNED = [*_USUAL, ("*", "b.data * g", "a.data * g"), ("tanh", "**2) * g", "**2)")]
_IN_PLACE = [
    *_RETURNED,
    ("+", "b.grad += g", "b.grad += 1"),
    ("+", "a.grad += g", "a.grad = g"),
    ("*", "b.grad += a.data * g", "b.grad = a.data * g"),
    ("tanh", "+= (1 - ", "= (1 - "),
]

# Each style's source, and its bugs: the op to blame, then the edit.
STYLES = {
    "micrograd": (
        CLOSURES,
        [
            _TANH,
            _RELU,
            ("**", "(other - 1)", "(other - 2)"),
            ("*", "+= other.data * out.grad", "+= self.data * out.grad"),
            ("+", "self.grad += 1.0", "self.grad = 1.0"),
            ("tanh", "(1 - t**2) * out.grad", "1 - t**2 * out.grad"),
            ("*", '(self, other), "*"', '(self,), "*"'),
            ("exp", "out._backward = _backward  # exp", ""),
        ],
    ),
    "microgpt": (
        edited(
            LOCAL_GRADIENTS,
            "",
            "def tanh(a): t = math.tanh(a.data); return Value(t, (a,), ((1 - t * t),))",
        ),
        [
            *_USUAL,
            ("*", "(other.data, self.data)", "(self.data, other.data)"),
            ("+", "(1, 1)", "(1, -1)"),
            ("**", "(n * self.data", "(self.data"),
            ("exp", "(math.exp(self.data),))", "(self.data,))"),
        ],
    ),
    "one big backward": (_START + ONE_BIG_BACKWARD, _IN_PLACE),
    "left and right": (
        _START + LEFT_AND_RIGHT,
        [
            (op, *(x.replace(".data", ".value").replace(".grad", ".adjoint") for x in edit))
            for op, *edit in _IN_PLACE
        ],
    ),
    "a class for each op": (_START + A_CLASS_FOR_EACH_OP, _IN_PLACE),
    "as in PyTorch": (_START + AS_IN_PYTORCH, [*_RETURNED, ("+", "return g, g", "return g, -g")]),
    "edges and recursion": (_START + EDGES_AND_RECURSION, [*_RETURNED, ("exp", "e * g", "g")]),
    "a dataclass": (_START + A_DATACLASS, [*_RETURNED, ("+", "(g, g)", "(g, 0)")]),
    "a tape in float32": (_START + A_TAPE_IN_FLOAT32, _IN_PLACE),
    "plain functions": (_START + PLAIN_FUNCTIONS, [*_USUAL, ("exp", "(a, e)", "(a, a.data)")]),
}
