// Package grokd is the client for grokd, which runs the Grok CLI as a gRPC
// service. The API's messages and stubs are in package grokdv1.
package grokd

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/protobuf/proto"

	"grokd.example/grokd.git/clients/go/grokdv1"
)

const (
	// How long a cancelled caller waits for an answer from Start or Stop.
	grace          = 10 * time.Second
	pingInterval   = 30 * time.Second
	connectTimeout = 20 * time.Second
)

// Client is a connection to grokd, which goroutines may share.
//
// Its methods wait out a dropped connection or a restart, and give cut payloads
// whole. For any other call use Stub, or another service's stub on Conn: those
// send the credentials and return an [*Error], but do not retry.
type Client struct {
	Conn *grpc.ClientConn
	Stub grokdv1.GrokServiceClient

	patience *patience
}

// New checks the settings. The connection is made at the first call.
func New(settings Settings) (*Client, error) {
	settings = settings.withEnvironment()
	target, transport, err := settings.target()
	if err != nil {
		return nil, err
	}
	token, err := settings.bearer()
	if err != nil {
		return nil, err
	}
	// By default a service that is back could go unnoticed for two minutes.
	reconnect := backoff.DefaultConfig
	reconnect.BaseDelay, reconnect.MaxDelay = firstDelay, maxDelay
	conn, err := grpc.NewClient(target,
		grpc.WithTransportCredentials(transport),
		grpc.WithPerRPCCredentials(token),
		grpc.WithNoProxy(),
		grpc.WithDisableServiceConfig(),
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: reconnect, MinConnectTimeout: connectTimeout}),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: pingInterval}),
		grpc.WithUnaryInterceptor(typeUnaryErrors),
		grpc.WithStreamInterceptor(typeStreamErrors))
	if err != nil {
		return nil, badSetting("GROKD_ADDRESS: %v", err)
	}
	return &Client{conn, grokdv1.NewGrokServiceClient(conn), &patience{onceAnswered: settings.RetryFor}}, nil
}

// Close disconnects. Calls in progress fail, and their turns go on.
func (c *Client) Close() error { return c.Conn.Close() }

// Run runs a turn to its end, or until YieldAfter. If ctx ends first, the turn
// is stopped. Unless the request has DetachJobs, it goes on through the wake-ups
// that the turn's jobs cause, and returns the last of them.
func (c *Client) Run(ctx context.Context, request *grokdv1.RunRequest) (*grokdv1.Turn, error) {
	started, err := c.Start(ctx, request)
	if err != nil {
		return nil, err
	}
	turn, err := c.Wait(ctx, &grokdv1.WaitRequest{
		SessionId: started.SessionId, Turn: started.Turn, Timeout: request.GetYieldAfter(),
		Settled: !request.GetDetachJobs()})
	if isCancellation(ctx, err) {
		c.abandon(ctx, started)
	}
	return turn, err
}

// Start starts a turn that, once Start has returned it, goes on whatever
// becomes of the caller.
func (c *Client) Start(ctx context.Context, request *grokdv1.RunRequest) (*grokdv1.StartResponse, error) {
	if ctx.Err() != nil {
		return nil, contextError(ctx)
	}
	request = copyOf(request)
	request.RequestId = cmp.Or(request.RequestId, rand.Text())

	// The call outlives ctx, because only the answer says which turn to stop.
	late, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(grace, cancel) })()
	start := func(_ context.Context, r *grokdv1.RunRequest, _ ...grpc.CallOption) (*grokdv1.StartResponse, error) {
		return c.Stub.Start(late, r)
	}
	started, err := retry(ctx, c.patience, start, request)
	if ctx.Err() == nil {
		return started, err
	}
	if err == nil {
		c.abandon(ctx, started)
	}
	return nil, contextError(ctx)
}

// Wait returns a turn when it has ended or Settled, or after Timeout.
func (c *Client) Wait(ctx context.Context, request *grokdv1.WaitRequest) (*grokdv1.Turn, error) {
	turn, err := retry(ctx, c.patience, c.Stub.Wait, request)
	if err != nil {
		return nil, err
	}
	return c.wholeTurn(ctx, turn)
}

// abandon stops a turn. It logs a failure, as the caller may be past hearing it.
func (c *Client) abandon(ctx context.Context, started *grokdv1.StartResponse) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), grace)
	defer cancel()
	request := &grokdv1.StopRequest{SessionId: started.SessionId, Turn: started.Turn}
	if _, err := retry(ctx, &patience{onceAnswered: brief}, c.Stub.Stop, request); err != nil {
		slog.WarnContext(ctx, "grokd: a cancelled turn may still be running", "error", err)
	}
}

// isCancellation allows for gRPC's seeing a deadline just before ctx does.
func isCancellation(ctx context.Context, err error) bool {
	return err != nil && (ctx.Err() != nil || errors.Is(err, context.DeadlineExceeded))
}

// copyOf gives a message that may be changed. Nil gives an empty one.
func copyOf[M proto.Message](message M) M {
	result := message.ProtoReflect().Type().New().Interface()
	proto.Merge(result, message)
	return result.(M)
}
