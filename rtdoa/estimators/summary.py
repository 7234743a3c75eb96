"""Still sources over a whole recording: the best updates of each are kept, and examined again at its final direction."""

import heapq
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from rtdoa.estimators import FINDERS, Method
from rtdoa.estimators.examination import examine, refine
from rtdoa.estimators.model import Model, sigmoid
from rtdoa.estimators.selection import Selection, owned
from rtdoa.features.aperture import Aperture
from rtdoa.features.stft import UPDATE_S
from rtdoa.sphere.directions import unit
from rtdoa.tracking import SAME_PLACE, Track

KEPT_EACH, KEPT_IN_ALL = 50, 150  # updates, of about 0.4 MB each for an em32
FEWEST_TO_EXAMINE = 5
PASSES, SETTLED = 4, math.radians(0.5)
FAINTEST_S = 0.04  # of presence, for a source that was never tracked


class _Best:
    """The updates with the highest scores."""

    def __init__(self) -> None:
        self.heap: list[tuple[float, float, Selection]] = []  # score, time, update

    def add(self, score: float, time: float, selection: Selection) -> None:
        heapq.heappush(self.heap, (score, time, selection))
        if len(self.heap) > KEPT_EACH:
            heapq.heappop(self.heap)

    @property
    def selections(self) -> list[Selection]:
        return [selection for _, _, selection in self.heap]


@dataclass(eq=False)
class Place:
    id: int
    direction: np.ndarray
    confidence: float = 0.0
    active_s: float = 0.0
    evidence: float = 0.0
    best: _Best = field(default_factory=_Best)

    def joined(self, other: "Place") -> "Place":
        share = other.active_s / (self.active_s + other.active_s + 1e-9)
        best = _Best()
        for entry in {entry[1]: entry for entry in self.best.heap + other.best.heap}.values():
            best.add(*entry)
        direction = unit(self.direction + share * (other.direction - self.direction))
        confidence = self.confidence + share * (other.confidence - self.confidence)
        return Place(min(self.id, other.id), direction, confidence, self.active_s + other.active_s, 0, best)


class Summary:
    def __init__(self, model: Model, method: Method, speech_only: bool) -> None:
        self._model, self._method, self._speech_only = model, method, speech_only
        self._following: dict[int, Place] = {}
        self._ended: list[Place] = []
        self._clearest = _Best()

    def add(self, time: float, selection: Selection, sources: Sequence[Track], retracted: Sequence[int]) -> None:
        self._clearest.add(float(selection.masses[int(not self._speech_only)]), time, selection)
        for gone in sorted(self._following.keys() - {track.id for track in sources}):
            place = self._following.pop(gone)
            if gone not in retracted or place.active_s > 1:
                self._ended = _with(self._ended, place)
        for track in sources:
            if track.active:
                place = self._following.setdefault(track.id, Place(track.id, track.direction))
                place.active_s = track.active_s
                place.direction = track.direction
                place.confidence += (track.confidence - place.confidence) * (0.2 if place.best.heap else 1)
                place.best.add(track.information, time, selection)
        heaps = [place.best.heap for place in (*self._following.values(), *self._ended)]
        for _ in range(sum(map(len, heaps)) - KEPT_IN_ALL):
            heapq.heappop(max(heaps, key=len))

    def forget_since(self, time: float) -> None:
        for best in (self._clearest, *(place.best for place in (*self._following.values(), *self._ended))):
            best.heap = sorted(entry for entry in best.heap if entry[1] < time)

    def places(self) -> list[Place]:
        """The most evident first. A source that was too faint to be tracked has the id 0."""
        tracked = list(self._ended)
        for place in self._following.values():
            tracked = _with(tracked, place)
        places: list[Place] = []
        for place in tracked:
            places = _with(places, self._examined(place), self._examined)
        clearest = self._clearest.selections
        # In a short or very reverberant recording the tracker may have found nothing, or only an echo.
        for direction in self._found(clearest, None, []) if clearest else []:
            if all(direction @ place.direction < SAME_PLACE for place in places):
                untracked = self._examined(Place(0, direction))
                to_beat = max((place.evidence for place in places), default=FAINTEST_S)
                if untracked.evidence > to_beat and all(untracked.direction @ p.direction < SAME_PLACE for p in places):
                    places = [*(place for place in places if place.id), untracked]
        if not self._method.refined:
            places = [self._measured(place, [other for other in places if other is not place]) for place in places]
        return sorted(places, key=lambda place: -place.evidence)

    def _updates(self, place: Place) -> list[Selection]:
        return list(dict.fromkeys(place.best.selections + self._clearest.selections))

    def _examined(self, place: Place) -> Place:
        if place.id and len(place.best.heap) < FEWEST_TO_EXAMINE and len(self._ended) > KEPT_IN_ALL / FEWEST_TO_EXAMINE:
            return replace(place, evidence=place.active_s / 2)
        updates, direction = self._updates(place), place.direction
        for _ in range(PASSES):
            offset, presence = self._one_pass(updates, direction)
            direction = unit(direction + offset)
            if np.linalg.norm(offset) < SETTLED:
                break
        present_s = float(presence.sum()) * UPDATE_S
        evidence = present_s * max(1, place.active_s / (KEPT_EACH * UPDATE_S))
        if place.id:
            return replace(place, direction=direction, evidence=evidence)
        return Place(0, direction, float(np.sort(presence)[-3:].mean()), present_s, evidence)

    def _one_pass(self, updates: list[Selection], direction: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The source's offset as a vector, and its presence in each update."""
        apertures: dict[Aperture, list[Selection]] = {}
        for update in updates:
            apertures.setdefault(update.snapshot.aperture, []).append(update)
        looks, sums, presence = [], [], []
        for aperture, group in apertures.items():
            looks.append(aperture.look(direction))
            results = [examine(self._model, update.snapshot, looks[-1:]) for update in group]
            heard = sigmoid(np.array([impression[0, int(self._speech_only)] for _, impression in results]))
            strongest = np.argsort(heard)[-KEPT_EACH:]  # as many as the refiner was trained on
            sums.append(np.sum([results[k][0][0] for k in strongest], 0))
            presence.append(heard)
        offsets, precisions = refine(self._model, np.array(sums), looks)
        offset = np.sum(offsets * precisions, 0) / (precisions.sum(0) + math.radians(10) ** -2)
        return offset @ looks[0].tangents, np.concatenate(presence)

    def _measured(self, place: Place, rivals: list[Place]) -> Place:
        return replace(place, direction=unit(np.sum(self._found(self._updates(place), place, rivals), 0)))

    def _found(self, updates: list[Selection], place: Place | None, rivals: list[Place]) -> list[np.ndarray]:
        """Each finder's direction, from the bins that belong to the place."""
        covariances = []
        for update in updates:
            mask: np.ndarray | float = 1.0
            if place and rivals:
                directions = np.array([known.direction for known in (place, *rivals)])
                shares = update.snapshot.aperture.shares(update.snapshot.harmonics, directions)
                mask = owned(shares[0], shares[1:])
            covariances.append(update.covariance(self._method.selected, mask))
        return [FINDERS[name](self._model, np.sum(covariances, 0))[0] for name in self._method.finders]


def _with(places: list[Place], new: Place, revise: Callable[[Place], Place] = lambda place: place) -> list[Place]:
    """One talker is one place, however often they pause."""
    for known in places:
        if known.direction @ new.direction > SAME_PLACE:
            return [revise(known.joined(new)) if place is known else place for place in places]
    return [*places, new]
