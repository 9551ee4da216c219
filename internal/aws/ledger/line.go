package ledger

import "slices"

// The Line shares the slots for running batches among all runs, which take turns. Each attempt
// at a run reports what its own record holds, so an entry that a crash left wrong is soon put right.
type Line struct {
	Turns []Turn `dynamodbav:"turns,omitempty"`
	Rev   string `dynamodbav:"rev"`
}

// A Turn is a run's place in the line.
type Turn struct {
	Run     string `dynamodbav:"name"`
	Running int    `dynamodbav:"running,omitempty"`
	// Wants says that it would send a batch if it had a slot, and Expects that a job of its own may end.
	Wants   bool `dynamodbav:"wants,omitempty"`
	Expects bool `dynamodbav:"expects,omitempty"`
}

var lineKind = kind[Line]{
	version: 1,
	place:   func(*Line) place { return place{pk: "line", sk: "line"} },
	absent:  func(string, string) Line { return Line{} },
	rev:     func(l *Line) *string { return &l.Rev },
}

// Report replaces a run's entry. A new run joins at the back, and an idle one leaves.
func (l *Line) Report(t Turn) bool {
	before, idle := l.Turns, t == Turn{Run: t.Run}
	l.Turns = slices.Clone(before)
	switch i := slices.IndexFunc(before, func(other Turn) bool { return other.Run == t.Run }); {
	case i >= 0 && idle:
		l.Turns = slices.Delete(l.Turns, i, i+1)
	case i >= 0:
		l.Turns[i] = t
	case !idle:
		l.Turns = append(l.Turns, t)
	}
	return !slices.Equal(before, l.Turns)
}

// Next names the runs whose turn it is: one for each free slot.
func (l *Line) Next(slots int) (runs []string) {
	for _, t := range l.Turns {
		slots -= t.Running
	}
	for _, t := range l.Turns {
		if t.Wants && len(runs) < slots {
			runs = append(runs, t.Run)
		}
	}
	return runs
}

// Take gives a run one more slot and sends it to the back, if it is its turn.
func (l *Line) Take(t Turn, slots int) bool {
	if l.Report(t); !slices.Contains(l.Next(slots), t.Run) {
		return false
	}
	l.Report(Turn{Run: t.Run})
	t.Running, t.Expects = t.Running+1, true
	return l.Report(t)
}
