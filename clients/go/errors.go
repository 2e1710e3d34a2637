package grokd

import (
	"cmp"
	"context"
	"io"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/status"
)

// Error is a failed call. A turn that fails is not one: look at its State.
type Error struct {
	Code    codes.Code
	Message string
	// Reason is the service's name for the error, such as "SESSION_BUSY". It is
	// empty if the error came from the connection.
	Reason string
	// Metadata has facts to act on, such as the "field" at fault.
	Metadata map[string]string
}

func (e *Error) Error() string {
	return "grokd: " + cmp.Or(e.Reason, e.Code.String()) + ": " + e.Message
}

// GRPCStatus lets [status.Code] read the error.
func (e *Error) GRPCStatus() *status.Status { return status.New(e.Code, e.Message) }

// Is makes the error of a call that its context ended match the context's own.
func (e *Error) Is(target error) bool {
	return target == context.Canceled && e.Code == codes.Canceled ||
		target == context.DeadlineExceeded && e.Code == codes.DeadlineExceeded && e.Reason != "JOBS_PENDING"
}

func typed(err error) error {
	if err == nil || err == io.EOF {
		return err
	}
	s := status.Convert(err)
	result := &Error{Code: s.Code(), Message: s.Message()}
	for _, detail := range s.Details() {
		if info, ok := detail.(*errdetails.ErrorInfo); ok {
			result.Reason, result.Metadata = info.Reason, info.Metadata
		}
	}
	return result
}

// callError is typed, but takes a cancellation that this side did not ask for as
// an outage: gRPC cancels a call that arrives just as the service shuts down.
func callError(ctx context.Context, conn *grpc.ClientConn, err error) error {
	if status.Code(err) == codes.Canceled && ctx.Err() == nil && conn.GetState() != connectivity.Shutdown {
		err = status.Error(codes.Unavailable, status.Convert(err).Message())
	}
	return typed(err)
}

// contextError is ctx.Err as an [Error].
func contextError(ctx context.Context) error {
	return typed(status.FromContextError(ctx.Err()).Err())
}

func typeUnaryErrors(ctx context.Context, method string, request, response any,
	conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
	return callError(ctx, conn, invoke(ctx, method, request, response, conn, options...))
}

func typeStreamErrors(ctx context.Context, desc *grpc.StreamDesc, conn *grpc.ClientConn,
	method string, open grpc.Streamer, options ...grpc.CallOption) (grpc.ClientStream, error) {
	stream, err := open(ctx, desc, conn, method, options...)
	if err != nil {
		return nil, callError(ctx, conn, err)
	}
	return typedStream{stream, ctx, conn}, nil
}

type typedStream struct {
	grpc.ClientStream
	ctx  context.Context
	conn *grpc.ClientConn
}

func (s typedStream) RecvMsg(message any) error {
	return callError(s.ctx, s.conn, s.ClientStream.RecvMsg(message))
}
