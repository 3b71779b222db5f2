"""A second engine in plain Python, which shares no code with the kernel. It is written to be read, not to be fast."""

from dataclasses import dataclass, field

LABELS = ["1", "2", "3", "4", "5", "1/5", "-1", "-2", "L"]


@dataclass
class Laid:
    label: str
    player: int | None = None
    face_down: bool = False


@dataclass
class Row:
    cards: list
    stakes: int = 0
    taker: int | None = None
    fives: int | None = None


@dataclass
class Reference:
    rules: object
    decks: list
    points: list = field(init=False)
    round: int = 0
    over: bool = False
    ending: bool = False

    def __post_init__(self):
        self.points = [self.rules.start_points] * self.rules.players
        self.new_round()

    @property
    def bank(self):
        return self.rules.total_points - sum(self.points) - sum(row.stakes for row in self.rows)

    @property
    def winners(self):
        return [player for player, points in enumerate(self.points) if self.over and points == max(self.points)]

    def new_round(self):
        deck = iter(self.decks[self.round])
        self.rows = [Row([Laid(next(deck))]) for _ in range(self.rules.rows)]
        self.hands = [[next(deck) for _ in range(self.rules.hand_size)] for _ in self.points]
        self.player = self.round % self.rules.players
        self.round += 1
        self.opening, self.log, self.choosing = list(self.points), [], None

    def moves(self, player):
        if self.over:
            return []
        if self.choosing is not None:
            return [76 + fives for fives in range([card.label for card in self.choosing.cards].count("1/5") + 1)]
        moves = set()
        for place, row in enumerate(self.rows):
            if row.taker is not None:
                continue
            if len(row.cards) >= 2:
                moves.add(72 + place)
            for label in self.hands[player] if len(row.cards) < self.rules.row_limit else []:
                moves.add(LABELS.index(label) * 8 + place * 2)
                if self.points[player] >= self.rules.hide_costs[player]:
                    moves.add(LABELS.index(label) * 8 + place * 2 + 1)
        return sorted(moves)

    def step(self, action):
        assert action in self.moves(self.player)
        if action >= 76:
            row, self.choosing = self.choosing, None
            row.fives = action - 76
            self.showdown(row)
        elif action >= 72:
            row = self.rows[action - 72]
            self.log.append((self.player, "take", action - 72))
            self.points[self.player] += row.stakes
            row.stakes, row.taker = 0, self.player
            if any(card.label == "1/5" for card in row.cards):
                self.choosing = row
            else:
                self.showdown(row)
        else:
            label, row, face_down = LABELS[action // 8], self.rows[action % 8 // 2], action % 2 == 1
            self.log.append((self.player, "down" if face_down else "up", action % 8 // 2))
            self.hands[self.player].remove(label)
            row.cards.append(Laid(label, self.player, face_down))
            if face_down:
                self.points[self.player] -= self.rules.hide_costs[self.player]
                row.stakes += self.rules.hide_costs[self.player]
            else:
                self.points[self.player] += min(self.rules.show_reward, self.bank)
            self.after_turn(False)

    def showdown(self, row):
        labels = [card.label for card in row.cards]
        numbers = [int(label) for label in labels if label not in ("1/5", "L")]
        fives = row.fives or 0
        total = sum(map(abs, numbers) if "L" in labels else numbers) + 5 * fives + labels.count("1/5") - fives
        if 0 <= total <= self.rules.target:
            self.points[self.player] += min(total, self.bank)
        else:
            self.points[self.player] -= min(
                -total if total < 0 else total - self.rules.target, self.points[self.player]
            )
        self.after_turn(total == self.rules.target)

    def after_turn(self, donburiko):
        self.ending = self.ending or max(self.points) >= self.rules.goal or self.bank == 0
        count = self.rules.players
        out = {row.taker for row in self.rows}
        waiting = [
            player % count for player in range(self.player + 1, self.player + count + 1) if player % count not in out
        ]
        stops_now = self.ending and not self.rules.finish_round
        if not stops_now and not donburiko and waiting and self.moves(waiting[0]):
            self.player = waiting[0]
            return
        for row in self.rows:
            row.stakes = 0
        if self.ending or self.round == self.rules.rounds:
            self.over = True
        else:
            self.new_round()

    def knowledge(self, seat):
        """All that `seat` knows of the round, as one hashable value."""
        rows = tuple(
            (
                tuple(
                    (
                        None if card.face_down and card.player != seat and row.taker is None else card.label,
                        card.player,
                        card.face_down,
                    )
                    for card in row.cards
                ),
                row.stakes,
                row.taker,
                row.fives,
            )
            for row in self.rows
        )
        hand = tuple(sorted(self.hands[seat], key=LABELS.index))
        last_round = self.ending and self.rules.finish_round
        return (
            seat,
            self.round,
            last_round,
            tuple(self.opening),
            tuple(self.points),
            self.bank,
            hand,
            rows,
            tuple(self.log),
        )
