from recommender.engine.cache import Kept


def test_falsy_value_is_computed_once():
    cache, calls = Kept(2), []

    def compute_value():
        calls.append(1)
        return ""

    assert [cache.of("a", compute_value), cache.of("a", compute_value), len(calls)] == ["", "", 1]
    cache.clear()
    assert cache.get("a") is None


def test_least_recently_used_value_is_evicted():
    cache = Kept(6, len)
    for key in "abc":
        cache.put(key, key * 2)
    cache.get("a")
    cache.put("d", "dd")
    assert cache.get_many("abcd") == {"a": "aa", "c": "cc", "d": "dd"}


def test_oversized_value_displaces_all_others():
    cache = Kept(6, len)
    cache.put("a", "aa")
    cache.put("b", "b" * 100)
    assert len(cache) == 1
    assert cache.get("b") == "b" * 100
