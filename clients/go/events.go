package grokd

import (
	"context"
	"io"
	"iter"

	"google.golang.org/protobuf/types/known/durationpb"

	"grokd.example/grokd.git/clients/go/grokdv1"
)

// Stream runs a turn and yields its events, and unless the request has
// DetachJobs those of its wake-ups. If the loop is left or ctx ends, the turn is
// stopped. In every iterator an error comes last.
func (c *Client) Stream(ctx context.Context, request *grokdv1.RunRequest) iter.Seq2[*grokdv1.Event, error] {
	return sequence(func(visit func(*grokdv1.Event) bool) error {
		started, err := c.Start(ctx, request)
		if err != nil {
			return err
		}
		r := c.turnReader(started, !request.GetDetachJobs(), visit)
		defer func() {
			if !r.hasEnded && (err == nil || isCancellation(ctx, err)) {
				c.abandon(ctx, started)
			}
		}()
		err = r.read(ctx)
		return err
	})
}

// Follow yields all events of a turn, or of the newest if turn is 0. It never
// stops the turn.
func (c *Client) Follow(ctx context.Context, sessionID string, turn int32) iter.Seq2[*grokdv1.Event, error] {
	return sequence(func(visit func(*grokdv1.Event) bool) error {
		found, err := retry(ctx, c.patience, c.Stub.Wait,
			&grokdv1.WaitRequest{SessionId: sessionID, Turn: turn, Timeout: durationpb.New(0)})
		if err != nil {
			return err
		}
		request := &grokdv1.EventsRequest{SessionId: sessionID, After: found.Cursor}
		return (&reader{client: c, request: request, filter: newTurnFilter(found.Turn, false), visit: visit}).read(ctx)
	})
}

// Events yields the events of a session, or of the feed, with no gap and no
// repeat.
func (c *Client) Events(ctx context.Context, request *grokdv1.EventsRequest) iter.Seq2[*grokdv1.Event, error] {
	return sequence(func(visit func(*grokdv1.Event) bool) error {
		return (&reader{client: c, request: copyOf(request), visit: visit}).read(ctx)
	})
}

// sequence makes an iterator of what produce visits, and then of its error.
func sequence[T any](produce func(visit func(*T) bool) error) iter.Seq2[*T, error] {
	return func(yield func(*T, error) bool) {
		if err := produce(func(item *T) bool { return yield(item, nil) }); err != nil {
			yield(nil, err)
		}
	}
}

// reader visits the events of one Events request, over as many calls as it takes.
type reader struct {
	client   *Client
	request  *grokdv1.EventsRequest // Its After moves on.
	filter   *turnFilter            // Nil visits every event.
	visit    func(*grokdv1.Event) bool
	hasEnded bool // Whether the filter's turn has, with its wake-ups.
}

func (c *Client) turnReader(started *grokdv1.StartResponse, settles bool, visit func(*grokdv1.Event) bool) *reader {
	request := &grokdv1.EventsRequest{SessionId: started.SessionId, After: started.Cursor}
	if settles {
		request.Until = grokdv1.Until_UNTIL_FOREVER // The session is idle while its jobs run.
	}
	return &reader{client: c, request: request, filter: newTurnFilter(started.Turn, settles), visit: visit}
}

func (r *reader) read(ctx context.Context) error {
	pace := pacer{patience: r.client.patience}
	for {
		err := r.call(ctx, &pace)
		if err == io.EOF {
			return nil
		}
		if err == nil {
			continue
		}
		if err := pace.pauseAfter(ctx, err); err != nil {
			return err
		}
	}
}

// call returns io.EOF when there is no more to visit, and nil if the request
// has changed.
func (r *reader) call(ctx context.Context, pace *pacer) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := r.client.Stub.Events(ctx, r.request)
	if err != nil {
		return err
	}
	for {
		response, err := stream.Recv()
		if err != nil {
			return err
		}
		pace.noteAnswer()
		for _, event := range response.Events {
			if err := r.deliver(ctx, event); err != nil {
				return err
			}
			r.request.After = event.Sequence
		}
		r.request.After = response.Cursor
		if r.filter != nil && !r.hasEnded && r.filter.shouldAsk(response) {
			if err := r.windUpIfSettled(ctx); err != nil || r.hasEnded {
				return err
			}
		}
	}
}

// windUpIfSettled leaves only the stored events to read, if the turn has settled.
func (r *reader) windUpIfSettled(ctx context.Context) error {
	last, err := r.client.Stub.Wait(ctx, &grokdv1.WaitRequest{
		SessionId: r.request.SessionId, Turn: r.filter.turn, Settled: true, Timeout: durationpb.New(0)})
	if last.GetEndTime() != nil {
		r.hasEnded = true
		r.request.Until = grokdv1.Until_UNTIL_NOW
	}
	return err
}

func (r *reader) deliver(ctx context.Context, event *grokdv1.Event) error {
	if r.filter != nil && !r.filter.take(event) {
		return nil
	}
	if ctx.Err() != nil {
		return contextError(ctx)
	}
	// ReadPayload has none of the feed's events.
	if event.Truncated && r.request.SessionId != "" {
		if err := r.client.restore(ctx, r.request.SessionId, event); err != nil {
			return err
		}
	}
	isLast := r.filter != nil && r.filter.isDone
	r.hasEnded = r.hasEnded || isLast
	if !r.visit(event) || isLast {
		return io.EOF
	}
	return nil
}
