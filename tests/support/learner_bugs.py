"""Planted bugs: the method to blame, words from its cause, then the edits that plant it."""

from learner_engines import CLOSURES, LOCAL_GRADIENTS

SORT = CLOSURES[CLOSURES.index("        topo, visited") :]
RECURSIVE = """
        def walk(v):
            v._backward()
            for child in v._prev:
                walk(child)
        self.grad = 1.0
        walk(self)
"""

# The bugs that are most often seen in the field.
COMMON = [
    ("exp", "assigns", "self.grad += out.data *", "self.grad = out.data *"),
    ("tanh", "assigns", "self.grad += (1 - t", "self.grad = (1 - t"),
    ("__pow__", "assigns", "self.grad += other * self", "self.grad = other * self"),
    ("__rsub__", "swaps", "return other + (-self)", "return self + (-other)"),
    ("__add__", "assigns", ".grad += 1.0", ".grad = 1.0"),
    ("exp", "uses its input", "+= out.data *", "+= self.data *"),
    ("__pow__", "upstream", "(other - 1) * out.grad", "(other - 1)"),
    ("tanh", "local derivative", "(1 - t**2)", "(1 - t)"),
    ("backward", "topologically", SORT, RECURSIVE),
    ("__radd__", "is missing", "def __radd__(self, other): return self + other", ""),
    ("__radd__", "calls itself", "return self + other\n", "return other + self\n"),
]

BREADTH_FIRST = """
        self.grad, queue, seen = 1.0, [self], {self}
        for v in queue:
            v._backward()
            queue += [child for child in v._prev if child not in seen]
            seen |= v._prev
"""
# Moves a node that it meets again to the end, but not that node's inputs: right on small graphs.
MOVED_TO_THE_END = """
        self.grad, order = 1.0, []
        def visit(v):
            if v in order:
                order.append(order.pop(order.index(v)))
            else:
                order.append(v)
                for child in v._prev:
                    visit(child)
        visit(self)
        for v in order:
            v._backward()
"""
ADD_RULE = "            other.grad += 1.0 * out.grad\n"
MUL_RULE = "other.grad += self.data * out.grad"
WRAP = "other = other if isinstance(other, Value) else Value(other)"
KEPT_SET = (
    "backward(self)",
    "backward(self, visited=set())",
    "topo, visited = [], set()",
    "topo = []",
)
POST_ORDER = "build(child)\n                topo.append(v)"


def method(name, value, slope, operands="self", children="(self,)"):
    return f"""def {name}({operands}):
        out = Value({value}, {children})
        def _backward():
            {slope}
        out._backward = _backward
        return out"""


def operator(name, value, slopes):
    text = method(name, value, slopes, "self, other", "(self, other)")
    return text.replace(":\n", f":\n        {WRAP}\n", 1)


IN_CLOSURES = [
    ("__add__", "right operand", ADD_RULE, ""),
    ("__add__", "", ADD_RULE, "            self.grad += 1.0 * out.grad\n"),
    ("__add__", "assigns", "other.grad += 1.0", "other.grad = 1.0"),
    ("__add__", "upstream", "1.0 * out.grad", "1.0"),
    ("__add__", "wrap", f"{WRAP}  # add", ""),
    ("__add__", "no gradient", "out._backward = _backward  # add", ""),
    ("__add__", "", "_backward  # add", "_backward()"),
    ("__add__", "return", "return out  # add", ""),
    ("__add__", "children", '(self, other), "+"', '(), "+"'),
    ("__add__", "calls itself", "self.data + other.data", "self + other"),
    ("__mul__", "", MUL_RULE, "other.grad += other.data * out.grad"),
    ("__mul__", "other one", "self.grad += other.data *", "self.grad += self.data *",
     MUL_RULE, "other.grad += other.data * out.grad"),
    ("__mul__", "assigns", MUL_RULE, MUL_RULE.replace("+=", "=")),
    ("__mul__", "assigns", "self.grad += other.data", "self.grad = other.data"),
    ("__mul__", "", MUL_RULE, "other.grad += self.data + out.grad"),
    ("__mul__", "", MUL_RULE, "other.grad += self.data * out.data"),
    ("__mul__", "no gradient", MUL_RULE, "other.grad += self.grad * other.grad"),
    ("__mul__", "`.data`", MUL_RULE, "other.grad += self * out.grad"),
    ("__mul__", "upstream", MUL_RULE, "other.grad += self.data"),
    ("__mul__", "children", '(self, other), "*"', '(self,), "*"'),
    ("__mul__", "wrap", f"{WRAP}  # mul", ""),
    ("__mul__", "wrap", "Value(other)  # mul", "Value(other) if type(other) is int else other"),
    ("__mul__", "forward", "self.data * other.data", "self.data + other.data"),
    ("__mul__", "", "out._backward = _backward  # mul", "self._backward = _backward"),
    ("__mul__", "", MUL_RULE, f"if other is not self: {MUL_RULE}"),
    ("__pow__", "", "(other - 1)", "other"),
    ("__pow__", "", "(other - 1)", "other - 1"),
    ("__pow__", "", "other * self.data ** (", "(other * self.data) ** ("),
    ("__pow__", "", "other * self.data ** (", "other * out.data ** ("),
    ("__pow__", "", "other * self.data ** (other - 1)", "2 * self.data"),
    ("__pow__", "ordinary", "self.data ** (other - 1)", "out.data / self.data"),
    ("__pow__", "negative", "self.data ** (other - 1)", "abs(self.data) ** (other - 1)"),
    ("__pow__", "ordinary", "other, (int, float))", "other, int)"),
    ("__pow__", "tuple", '(self,), "**"', '(self), "**"'),
    ("__pow__", "", '(self,), "**"', '(self, other), "**"'),
    ("tanh", "upstream", "(1 - t**2) * out.grad", "1 - t**2 * out.grad"),
    ("tanh", "input", "(1 - t**2)", "(1 - x**2)"),
    ("tanh", "forward", "math.exp(2 * x)", "math.exp(x)"),
    ("tanh", "forward", "math.exp(2 * x)", "2.718 ** (2 * x)"),
    ("tanh", "sign", "(1 - t**2)", "(t**2 - 1)"),
    ("tanh", "ordinary", "t**2", "t^2"),
    ("tanh", "no gradient", "self.grad += (1 - t**2) * out.grad", "out.grad += 1 - t**2"),
    ("tanh", "children", '(self,), "tanh"', '_op="tanh"'),
    ("tanh", "new node", "return out  # tanh", "return t"),
    ("tanh", "", "out._backward = _backward  # tanh", "out.backward = _backward"),
    ("tanh", "mixes up", "out = Value(t,", "Value.t = t; out = Value(t,", "t**2", "Value.t**2"),
    ("exp", "1.001 times", "+= out.data *", "+= 1.001 * out.data *"),
    ("exp", "upstream", "out.data * out.grad", "out.data * abs(out.grad)"),
    ("exp", "sign", "self.grad += out.data *", "self.grad -= out.data *"),
    ("exp", "twice", "self.grad += out.data *", "self.grad += self.grad + out.data *"),
    ("exp", "never ends", "return out  # exp", "while True: print(out)"),
    ("exp", "children", "out._backward = _backward  # exp", "self._backward = _backward"),
    ("exp", "ordinary", "math.exp(self.data)", "np.exp(self.data)"),
    ("log", "", "1 / self.data", "1 / out.data"),
    ("log", "forward", "math.log(", "math.log10("),
    ("log", "", "1 / self.data", "1 // self.data"),
    ("log", "upstream", "1 / self.data * out.grad", "1 / (self.data * out.grad)"),
    ("relu", "negative", "out.data > 0", "out.data >= 0"),
    ("relu", "", "(out.data > 0)", "out.data"),
    ("relu", "upstream", "out.data > 0", "out.data > 0 and out.grad > 0"),
    ("relu", "", "self.grad += (out.data > 0) * out.grad",
     "self.grad = self.grad + out.grad if out.data > 0 else 0"),
    ("relu", "forward", "max(0, self.data)", "min(max(0, self.data), 6)"),
    ("relu", "", "out = Value(max(0, self.data)",
     "self.data = max(0, self.data); out = Value(self.data"),
    ("sigmoid", "forward", "(-self).exp()", "self.exp()"),
    ("sigmoid", "no gradient", "(-self).exp()", "Value(math.exp(-self.data))"),
    ("__neg__", "no gradient", "return self * -1", "return Value(-self.data)"),
    ("__neg__", "calls itself", "return self * -1", "return -self"),
    ("__neg__", "calls itself", "return self * -1", "return 0 - self"),
    ("__neg__", "", "return self * -1", "self.data *= -1; return self"),
    ("__sub__", "swaps", "return self + (-other)", "return -self + other"),
    ("__sub__", "", "self + (-other)", "self + Value(-getattr(other, 'data', other))"),
    ("__sub__", "sign", "", operator("__sub__", "self.data - other.data",
                                    "self.grad += out.grad; other.grad += out.grad")),
    ("__truediv__", "forward", "self * other**-1", "self * other * -1"),
    ("__truediv__", "", "", operator("__truediv__", "self.data / other.data",
        "self.grad += out.grad / other.data; other.grad -= out.grad * self.data / other.data")),
    ("__rtruediv__", "swaps", "other * self**-1", "self / other"),
    ("__rsub__", "swaps", "", "__rsub__ = __sub__"),
    ("__rmul__", "missing", "def __rmul__", "def __rmult__"),
    ("__rmul__", "forward", "return self * other\n", "return self + other\n"),
    ("__rpow__", "swaps", "", "def __rpow__(self, other): return self**other"),
    ("__iadd__", "in place", "", "def __iadd__(self, z): self.data += z.data; return self"),
    ("__abs__", "negative", "", method("__abs__", "abs(self.data)", "self.grad += out.grad")),
    ("sqrt", "2 times", "", method("sqrt", "self.data**0.5", "self.grad += out.grad / out.data")),
    ("cosh", "sign", "", method("cosh", "math.cosh(self.data)",
                                "self.grad -= math.sinh(self.data) * out.grad")),
    ("leaky_relu", "negative", "", method("leaky_relu", "max(self.data, 0.1 * self.data)",
        "self.grad += (1 if self.data > 0 else 0.01) * out.grad")),
    ("elu", "negative", "", method("elu", "self.data if self.data > 0 else math.expm1(self.data)",
                                   "self.grad += (1 if self.data > 0 else out.data) * out.grad")),
    ("backward", "to 1", "        self.grad = 1.0\n", ""),
    ("backward", "", "reversed(topo)", "topo"),
    ("backward", "", "node._backward()", "node._backward"),
    ("backward", "", "node._backward()", "self._backward()"),
    ("backward", "", "node._backward()", "node.backward()"),
    ("backward", "", "        build(self)\n", ""),
    ("backward", "topologically", "visited.add(v)", "pass"),
    ("backward", "topologically", "    topo.append(v)", "topo.append(v)"),
    ("backward", "", "topo.append(v)", "    topo.append(v)"),
    ("backward", "", "reversed(topo)", "visited"),
    ("backward", "", "reversed(topo)", "topo.reverse()"),
    ("backward", "", "reversed(topo)", "sorted(topo, key=lambda v: -v.data)"),
    ("backward", "topologically", POST_ORDER, "build(child)", "visited.add(v)",
     "visited.add(v); topo.insert(0, v)"),
    ("backward", "topologically", SORT, BREADTH_FIRST),
    ("backward", "topologically", SORT, MOVED_TO_THE_END),
    ("backward", "never ends", "for node in reversed(topo):", "while node := topo[-1]:"),
    ("backward", "earlier graph", "def backward(self):", "def backward(self, topo=[]):",
     "topo, visited = [], set()", "visited = set()"),
    ("backward", "earlier graph", *KEPT_SET),
    ("backward", "earlier graph", "import math", "import math; visited = set()", *KEPT_SET[2:]),
    ("backward", "earlier graph", "v not in visited", "not hasattr(v, 'seen')",
     "visited.add(v)", "v.seen = True"),
    ("backward", "", "def backward(self)", "def backwards(self)"),
    ("backward", "", "self._backward = lambda: None", "self._backward = None"),
    ("__init__", "at 0", "self.grad = 0.0", "self.grad = 1.0"),
    ("__init__", "not None", "self.grad = 0.0", "self.grad = None"),
    ("__init__", "is 2, and should be 2.5", "self.data = data", "self.data = int(data)"),
    ("__init__", "alters the number", "self.data = data", "self.data = abs(data)"),
    ("__init__", "alters the number", "self.data = data", "self.data = round(data, 4)"),
    ("__init__", "__hash__", "", "def __eq__(self, z): return self.data == z.data"),
    ("__eq__", "equal data", "", "def __eq__(self, z): return self.data == z.data",
     "", "def __hash__(self): return hash(self.data)"),
]  # fmt: skip

IN_LOCAL_GRADIENTS = [
    ("backward", "assigns", "child.grad += slope", "child.grad = slope"),
    ("backward", "upstream", "slope * v.grad", "slope"),
    ("backward", "", "slope * v.grad", "slope + v.grad"),
    ("backward", "", "slope * v.grad", "slope * child.grad"),
    ("backward", "", "slope * v.grad", "v.grad"),
    ("backward", "upstream", "slope * v.grad", "slope * self.grad"),
    ("backward", "", "reversed(topo)", "topo"),
    ("backward", "earlier graph", *KEPT_SET),
    ("__mul__", "other one", "(other.data, self.data)", "(self.data, other.data)"),
    ("__add__", "right operand", "(1, 1)", "(1,)"),
    ("cos", "sign", "(-math.sin", "(math.sin"),
    ("sin", "forward", "Value(math.sin(self.data)", "Value(math.sin(math.radians(self.data))"),
    ("log", "tuple", "(1 / self.data,)", "(1 / self.data)"),
    ("relu", "", "float(self.data > 0)", "float(self.data < 0)"),
]

BUGS = [(CLOSURES, *bug) for bug in COMMON + IN_CLOSURES]
BUGS += [(LOCAL_GRADIENTS, *bug) for bug in IN_LOCAL_GRADIENTS]
