package grokd

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

const (
	// A service that has never answered is more likely absent than restarting.
	// This is also how long a cancelled caller is kept waiting for one.
	brief      = 2 * time.Second
	firstDelay = 50 * time.Millisecond
	maxDelay   = time.Second
)

// patience is how long a client waits for its service.
type patience struct {
	onceAnswered time.Duration
	wasAnswered  atomic.Bool
}

func (p *patience) limit() time.Duration {
	if p.wasAnswered.Load() {
		return p.onceAnswered
	}
	return min(p.onceAnswered, brief)
}

// pacer makes the pauses between the attempts of one call.
type pacer struct {
	patience *patience
	waited   time.Duration
}

func (p *pacer) noteAnswer() {
	p.patience.wasAnswered.Store(true)
	p.waited = 0
}

// pauseAfter returns nil when it is time for another attempt.
func (p *pacer) pauseAfter(ctx context.Context, err error) error {
	// The service refuses such a request before it does anything with it.
	var failure *Error
	isOverloaded := errors.As(err, &failure) && failure.Reason == "OVERLOADED"
	if isOverloaded {
		p.patience.wasAnswered.Store(true)
	}
	mayPass := isOverloaded || status.Code(err) == codes.Unavailable
	if !mayPass || p.waited >= p.patience.limit() {
		return err
	}
	delay := min(max(p.waited, firstDelay), maxDelay)
	delay -= rand.N(delay / 2)
	p.waited += delay
	select {
	case <-time.After(delay):
		return nil
	case <-ctx.Done():
		return contextError(ctx)
	}
}

type method[Request, Response any] func(context.Context, Request, ...grpc.CallOption) (Response, error)

// retry calls until the service is available.
func retry[Request, Response any](ctx context.Context, p *patience,
	call method[Request, Response], request Request) (Response, error) {
	pace := pacer{patience: p}
	for {
		response, err := call(ctx, request)
		if err == nil {
			pace.noteAnswer()
			return response, nil
		}
		if err := pace.pauseAfter(ctx, err); err != nil {
			return response, err
		}
	}
}
