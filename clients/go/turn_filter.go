package grokd

import "grokd.example/grokd.git/clients/go/grokdv1"

// turnFilter picks one turn's events out of its session's. If it settles, it
// also picks those of the turn's jobs and wake-ups, and the notices between
// turns.
type turnFilter struct {
	turn    int32
	settles bool
	isDone  bool // Whether the event that was taken last is known to be the final one.

	wakeUps map[int32]bool
	wakers  map[string]bool // The callers that its wake-ups can have.
	hasNews bool
}

func newTurnFilter(turn int32, settles bool) *turnFilter {
	return &turnFilter{turn: turn, settles: settles, wakeUps: map[int32]bool{}, wakers: map[string]bool{}}
}

// take reports whether the session's next event is wanted.
func (f *turnFilter) take(event *grokdv1.Event) bool {
	ended := event.GetTurnFinished()
	f.hasNews = f.hasNews || ended != nil || event.Turn == 0
	if event.Turn == 0 {
		return f.settles && (event.GetNotice() != nil ||
			f.has(event.GetJobStarted().GetTurn()) || f.has(event.GetJobFinished().GetTurn()))
	}
	if queued := event.GetTurnQueued(); queued != nil && f.wakers[queued.Caller] {
		f.wakeUps[event.Turn] = true
	}
	if ended != nil && f.has(event.Turn) {
		for _, jobID := range ended.PendingJobs {
			f.wakers["job:"+jobID] = true
		}
		f.isDone = !f.settles || len(f.wakers) == 0 || ended.State != grokdv1.TurnState_TURN_STATE_SUCCEEDED
	}
	return f.has(event.Turn)
}

func (f *turnFilter) has(turn int32) bool { return turn == f.turn || f.wakeUps[turn] }

// shouldAsk reports whether to ask the service, after response, if the turn has
// settled. Only it knows of a job that will wake nobody, and of the turn's timeout.
func (f *turnFilter) shouldAsk(response *grokdv1.EventsResponse) bool {
	if len(f.wakers) == 0 || !response.CaughtUp || (len(response.Events) > 0 && !f.hasNews) {
		return false
	}
	f.hasNews = false
	return true
}
