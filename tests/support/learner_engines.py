"""Right engines in the shapes that learners write, as source text in which to plant bugs."""

CLOSURES = """
import math

class Value:
    def __init__(self, data, _children=(), _op="", label=""):
        self.data = data
        self.grad = 0.0
        self._backward = lambda: None
        self._prev = set(_children)
        self._op = _op

    def __add__(self, other):
        other = other if isinstance(other, Value) else Value(other)  # add
        out = Value(self.data + other.data, (self, other), "+")
        def _backward():
            self.grad += 1.0 * out.grad
            other.grad += 1.0 * out.grad
        out._backward = _backward  # add
        return out  # add

    def __mul__(self, other):
        other = other if isinstance(other, Value) else Value(other)  # mul
        out = Value(self.data * other.data, (self, other), "*")
        def _backward():
            self.grad += other.data * out.grad
            other.grad += self.data * out.grad
        out._backward = _backward  # mul
        return out  # mul

    def __pow__(self, other):
        assert isinstance(other, (int, float))
        out = Value(self.data**other, (self,), "**")
        def _backward():
            self.grad += other * self.data ** (other - 1) * out.grad
        out._backward = _backward  # pow
        return out  # pow

    def tanh(self):
        x = self.data
        t = (math.exp(2 * x) - 1) / (math.exp(2 * x) + 1)
        out = Value(t, (self,), "tanh")
        def _backward():
            self.grad += (1 - t**2) * out.grad
        out._backward = _backward  # tanh
        return out  # tanh

    def exp(self):
        out = Value(math.exp(self.data), (self,), "exp")
        def _backward():
            self.grad += out.data * out.grad
        out._backward = _backward  # exp
        return out  # exp

    def log(self):
        out = Value(math.log(self.data), (self,), "log")
        def _backward():
            self.grad += 1 / self.data * out.grad
        out._backward = _backward  # log
        return out  # log

    def relu(self):
        out = Value(max(0, self.data), (self,), "relu")
        def _backward():
            self.grad += (out.data > 0) * out.grad
        out._backward = _backward  # relu
        return out  # relu

    def sigmoid(self): return 1 / (1 + (-self).exp())
    def __neg__(self): return self * -1
    def __sub__(self, other): return self + (-other)
    def __truediv__(self, other): return self * other**-1
    def __radd__(self, other): return self + other
    def __rmul__(self, other): return self * other
    def __rsub__(self, other): return other + (-self)
    def __rtruediv__(self, other): return other * self**-1

    def backward(self):
        topo, visited = [], set()
        def build(v):
            if v not in visited:
                visited.add(v)
                for child in v._prev:
                    build(child)
                topo.append(v)
        build(self)
        self.grad = 1.0
        for node in reversed(topo):
            node._backward()
"""

LOCAL_GRADIENTS = """
import math

class Value:
    __slots__ = ("data", "grad", "children", "slopes")

    def __init__(self, data, children=(), slopes=()):
        self.data, self.grad, self.children, self.slopes = data, 0, children, slopes

    def __add__(self, other):
        other = other if isinstance(other, Value) else Value(other)
        return Value(self.data + other.data, (self, other), (1, 1))

    def __mul__(self, other):
        other = other if isinstance(other, Value) else Value(other)
        return Value(self.data * other.data, (self, other), (other.data, self.data))

    def __pow__(self, n): return Value(self.data**n, (self,), (n * self.data ** (n - 1),))
    def log(self): return Value(math.log(self.data), (self,), (1 / self.data,))
    def exp(self): return Value(math.exp(self.data), (self,), (math.exp(self.data),))
    def sin(self): return Value(math.sin(self.data), (self,), (math.cos(self.data),))
    def cos(self): return Value(math.cos(self.data), (self,), (-math.sin(self.data),))
    def relu(self): return Value(max(0, self.data), (self,), (float(self.data > 0),))
    def __neg__(self): return self * -1
    def __sub__(self, other): return self + (-other)
    def __truediv__(self, other): return self * other**-1
    __radd__ = __add__
    __rmul__ = __mul__

    def backward(self):
        topo, visited = [], set()
        def build(v):
            if v not in visited:
                visited.add(v)
                for child in v.children:
                    build(child)
                topo.append(v)
        build(self)
        self.grad = 1
        for v in reversed(topo):
            for child, slope in zip(v.children, v.slopes):
                child.grad += slope * v.grad
"""

ONE_OP = """
class Value:
    def __init__(self, data, parts=()): self.data, self.grad, self.parts = data, 0, parts
    def __neg__(self): return Value(-self.data, [self])
    def backward(self, upstream=1):
        self.grad += upstream
        for part in self.parts: part.backward(-upstream)
"""


def edited(source, *edits):
    """`edits` is old text, new text, old text, ... Old text of "" adds to the end of the class."""
    for old, new in zip(edits[::2], edits[1::2], strict=True):
        assert old in source
        source = source.replace(old, new) if old else f"{source}\n    {new}\n"
    return source


def engine(source, *edits):
    names = {}
    exec(compile(edited(source, *edits), "learner.py", "exec"), names)
    return names["Value"]
