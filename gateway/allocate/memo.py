"""A bounded memory of work that the next request of a conversation would repeat. It holds numbers, never text."""


class Memo[T]:
    """Two generations, each of about `capacity` in the weights that `put` is given."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._weight = 0
        self._recent: dict[int, tuple[T, int]] = {}
        self._earlier: dict[int, tuple[T, int]] = {}

    def get(self, key: int) -> T | None:
        if found := self._recent.get(key):
            return found[0]
        return self.put(key, *found) if (found := self._earlier.get(key)) else None

    def put(self, key: int, value: T, weight: int) -> T:
        if self._weight > self._capacity:
            self._earlier, self._recent, self._weight = self._recent, {}, 0
        self._recent[key] = value, weight
        self._weight += weight + 1
        return value
