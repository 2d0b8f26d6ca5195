"""Generated JSON values, rich in what libraries write differently."""

from hypothesis import strategies as st

_texts = st.text(st.sampled_from('ab1:"\\{[\0\n\x7fé中\u2028\ue000\uffff😀'), max_size=4)
_numbers = (
    st.integers(-(2**53) + 1, 2**53 - 1)
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.floats(-0.001, 0.001)
)
json_values = st.recursive(
    st.none() | st.booleans() | _numbers | _texts,
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(_texts, inner, max_size=4),
    max_leaves=12,
)
