package grokd

import (
	"context"
	"errors"

	"grokd.example/grokd.git/clients/go/grokdv1"
)

// Approver decides on a tool call that needs approval.
type Approver func(context.Context, *grokdv1.Approval) grokdv1.Decision

// RunAsking runs a turn to its end, and puts its requests for approval to
// decide. If ctx ends first, the turn is stopped.
func (c *Client) RunAsking(ctx context.Context, request *grokdv1.RunRequest, decide Approver) (*grokdv1.Turn, error) {
	request = copyOf(request)
	request.AskApproval = true
	started, err := c.Start(ctx, request)
	if err != nil {
		return nil, err
	}
	if err := c.answerAll(ctx, started, !request.DetachJobs, decide); err != nil {
		if isCancellation(ctx, err) {
			c.abandon(ctx, started)
		}
		return nil, err
	}
	return c.Wait(ctx, &grokdv1.WaitRequest{SessionId: started.SessionId, Turn: started.Turn, Settled: !request.DetachJobs})
}

func (c *Client) answerAll(ctx context.Context, started *grokdv1.StartResponse, settles bool, decide Approver) error {
	events := sequence(func(visit func(*grokdv1.Event) bool) error {
		return c.turnReader(started, settles, visit).read(ctx)
	})
	for event, err := range events {
		if err != nil {
			return err
		}
		asked := event.GetApprovalRequested()
		if asked == nil {
			continue
		}
		_, err = retry(ctx, c.patience, c.Stub.Approve, &grokdv1.ApproveRequest{
			SessionId: started.SessionId, ApprovalId: asked.ApprovalId, Decision: decide(ctx, asked)})
		if err != nil && !isAnswered(err) {
			return err
		}
	}
	return nil
}

// isAnswered reports that a request has expired, or was answered by another
// caller or an earlier attempt.
func isAnswered(err error) bool {
	failure, ok := errors.AsType[*Error](err)
	return ok && failure.Reason == "APPROVAL_NOT_PENDING"
}
