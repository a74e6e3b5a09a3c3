"""PACNet's Algorithm 1, and what happens when even the expert cannot see the target."""

import math
from types import SimpleNamespace

from edge_tracker.actor import Actor
from edge_tracker.expert import Expert, Finding
from edge_tracker.geometry import Box, search_side
from edge_tracker.result import Action, Result, State
from edge_tracker.runtime.frame import Frame

MOST_STEPS = 3
T = SimpleNamespace(unchecked=4, stop=0.6, trust=0.5, sure=0.5, seen=0.3, learn=0.5, regain=0.5, far=0.6, size=0.6, trate=0.15, crate=0.06,
  vel=0.5, lost=2.0, wide=1.7, scan=1, coastdecay=1.0, refine=0.2, rival=1.0, mixact=0.0, creep=0.0)


class Controller:
    def __init__(self, actor: Actor, expert: Expert) -> None:
        self._actor, self._expert = actor, expert

    def select(self, frame: Frame, box: Box) -> Result:
        self._expert.select(frame, box)
        self._actor.anchor(frame, box)
        self._box, self._velocity = box, (0.0, 0.0)
        self._unseen_s, self._since, self._score, self._scan = 0.0, 0, 1.0, 0
        return Result(State.TRACKING, box, 1.0)

    def _move(self, frame, box, dt, learn_velocity=True):
        x, y = box.centre
        x, y = min(max(x, 0), frame.width), min(max(y, 0), frame.height)
        if learn_velocity:
            ox, oy = self._box.centre
            vx, vy = self._velocity
            self._velocity = (vx + T.vel * ((x - ox) / dt - vx), vy + T.vel * ((y - oy) / dt - vy))
        self._box = Box.around(x, y, min(max(box.w, 4), frame.width), min(max(box.h, 4), frame.height))

    def follow(self, frame: Frame, dt: float) -> Result:
        b = self._box
        predicted = start = b._replace(x=b.x + self._velocity[0] * dt, y=b.y + self._velocity[1] * dt)
        actions = []
        self._since += 1
        if self._unseen_s == 0 and T.unchecked:
            box = predicted
            for number in range(1, MOST_STEPS + 1):
                step = self._actor.step(frame, box, number, self._since)
                box = step.box
                action = max(step.odds, key=step.odds.get)
                if action is Action.STOP and (step.odds[action] < T.stop or self._since >= T.unchecked or self._score < T.sure): action = Action.UPDATE
                if action is Action.SEARCH and number == MOST_STEPS: action = Action.UPDATE
                actions.append(action)
                if action is not Action.SEARCH: break
            if action is Action.STOP:
                self._move(frame, box, dt)
                return Result(State.TRACKING, self._box, self._score * step.holding, tuple(actions))
            if action is Action.UPDATE: start = box
        else:
            actions.append(Action.REINIT)
        ex = self._expert
        found = ex.look(frame, start, T.trust)
        need = T.seen if self._unseen_s == 0 else T.regain
        def sized(f): return Box.around(*f.box.centre, start.w, start.h)
        side = search_side(start.w, start.h)
        jumped = False
        if found.score > T.seen * 0.7 and math.dist(found.box.centre, start.centre) > T.refine * side:
            found = ex.look(frame, sized(found), T.trust)
        if found.score < need and T.wide:
            where = start
            if T.scan and self._unseen_s > 0:
                self._scan += 1
                if self._scan % 2:
                    r = min(side * T.wide * 0.7 * (1 + self._unseen_s * 0.5 * ((self._scan // 16) % 2)), 1e9); a = (self._scan // 2) * 2.4
                    where = Box.around(min(max(start.centre[0] + r * math.cos(a), side/2), frame.width-side/2), min(max(start.centre[1] + r * math.sin(a), side/2), frame.height-side/2), start.w, start.h)
            wide = ex.look(frame, where, 0.1, T.wide)
            if wide.score > 0.15 and math.dist(wide.box.centre, found.box.centre) > 0.1 * side:
                close = ex.look(frame, sized(wide), T.trust)
                if close.score > T.far: found, jumped = close, True
        if found.score >= need:
            r = T.size * min(1, found.score / 0.75)
            box = Box.around(*found.box.centre, start.w + r * (found.box.w - start.w), start.h + r * (found.box.h - start.h))
            if self._unseen_s or jumped: self._velocity = (0.0, 0.0)
            self._move(frame, box, dt, not (self._unseen_s or jumped))
            if found.score > T.learn and found.rival_score < T.rival * found.score:
                n = self._since ** 0.5
                ex.learn(frame, self._box, T.trate * n, T.crate * n)
            self._actor.anchor(frame, self._box)
            self._unseen_s, self._since, self._score, self._scan = 0.0, 0, found.score, 0
            return Result(State.TRACKING, self._box, found.score, tuple(actions))
        self._unseen_s += dt
        self._since = 0
        k = math.exp(-dt / T.coastdecay)
        self._velocity = (self._velocity[0] * k, self._velocity[1] * k)
        if T.creep and found.score > T.creep: predicted = sized(found)
        self._move(frame, predicted, dt, False)
        if self._unseen_s > T.lost: return Result(State.LOST, None, 0.0, tuple(actions))
        return Result(State.COASTING, self._box, found.score, tuple(actions))
