package admitd_test

import (
	"context"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"

	"admitd.example/admitd"
	pb "admitd.example/admitd/internal/admitdv1"
	. "admitd.example/admitd/internal/fixture"
)

// relay stands between a client and the real sidecar, to watch, delay and spoil its replies.
type relay struct {
	pb.UnimplementedAdmissionServiceServer
	sidecar pb.AdmissionServiceClient
	sizes   chan int // of each request
	tamper  func([]*pb.Decision) error
	stale   atomic.Bool // refuse the next page token
}

func startRelay(t *testing.T, config admitd.Config, tamper func([]*pb.Decision) error) (*relay, *admitd.Client) {
	conn := Must(grpc.NewClient("unix:"+sidecar.Socket, grpc.WithTransportCredentials(insecure.NewCredentials())))
	r := &relay{sidecar: pb.NewAdmissionServiceClient(conn), sizes: make(chan int, 1000), tamper: tamper}
	server := grpc.NewServer(grpc.MaxRecvMsgSize(16 << 20))
	pb.RegisterAdmissionServiceServer(server, r)
	config.Socket, config.Timeout = socketPath(t), Patience
	go server.Serve(Must(net.Listen("unix", config.Socket)))
	t.Cleanup(func() { server.Stop(); conn.Close() })
	return r, connect(t, config)
}

func (r *relay) Admit(ctx context.Context, request *pb.AdmitRequest) (*pb.AdmitResponse, error) {
	r.sizes <- 1
	reply, err := r.sidecar.Admit(ctx, request)
	if err != nil {
		return nil, err
	}
	return reply, r.tamper([]*pb.Decision{reply.Decision})
}

func (r *relay) AdmitBatch(ctx context.Context, request *pb.AdmitBatchRequest) (*pb.AdmitBatchResponse, error) {
	r.sizes <- len(request.Requests)
	reply, err := r.sidecar.AdmitBatch(ctx, request)
	if err != nil {
		return nil, err
	}
	return reply, r.tamper(reply.Decisions)
}

func (r *relay) ListTools(ctx context.Context, request *pb.ListToolsRequest) (*pb.ListToolsResponse, error) {
	if request.PageToken != "" && r.stale.Swap(false) {
		return nil, status.Error(codes.Aborted, "a new snapshot")
	}
	request.PageSize = 2
	return r.sidecar.ListTools(ctx, request)
}

func (r *relay) seen() (sizes []int) {
	for len(r.sizes) > 0 {
		sizes = append(sizes, <-r.sizes)
	}
	return sizes
}

func untouched([]*pb.Decision) error { return nil }

// gated returns a tamper function that holds every reply until open is called.
func gated() (tamper func([]*pb.Decision) error, open func()) {
	gate := make(chan struct{})
	return func([]*pb.Decision) error { <-gate; return nil }, func() { close(gate) }
}

func numbered(n int) admitd.Call {
	return admitd.Call{Tool: "echo", Arguments: fmt.Sprintf(`{"n":%d}`, n)}
}

// admitNumbered starts a call, and returns a function that checks that it got its own decision.
func admitNumbered(ctx context.Context, t *testing.T, client *admitd.Client, n int) func() error {
	return Go(t, func() error {
		decision, err := client.Admit(ctx, numbered(n))
		if err == nil && string(decision.Arguments) != numbered(n).Arguments {
			return fmt.Errorf("call %d got %+v", n, decision)
		}
		return err
	})
}

func awaitQueued(t *testing.T, client *admitd.Client, count int) {
	for deadline := time.Now().Add(Patience); client.Queued() != count; time.Sleep(time.Millisecond) {
		Equal(t, time.Now().Before(deadline), true)
	}
}

func TestCallsThatWaitAreMerged(t *testing.T) {
	tamper, open := gated()
	relay, client := startRelay(t, admitd.Config{}, tamper)
	var calls []func() error
	for n := range 302 {
		calls = append(calls, admitNumbered(t.Context(), t, client, n))
	}
	awaitQueued(t, client, 300)
	open()
	for _, call := range calls {
		Is(t, call(), nil)
	}
	Equal(t, fmt.Sprint(slices.Sorted(slices.Values(relay.seen()))), "[1 1 44 256]")
}

func TestMergingCanBeTurnedOff(t *testing.T) {
	tamper, open := gated()
	defer open()
	relay, client := startRelay(t, admitd.Config{NoMerge: true}, tamper)
	for n := range 5 {
		admitNumbered(t.Context(), t, client, n)
		Equal(t, Receive(t, relay.sizes), 1)
	}
}

func TestACancelledCallIsNotSentAndSpoilsNoOther(t *testing.T) {
	singles, batches := make(chan struct{}), make(chan struct{})
	relay, client := startRelay(t, admitd.Config{}, func(decisions []*pb.Decision) error {
		if <-singles; len(decisions) > 1 {
			<-batches
		}
		return nil
	})
	for n := range 2 {
		admitNumbered(t.Context(), t, client, n)
		Receive(t, relay.sizes)
	}
	early, cancelEarly := context.WithCancel(t.Context())
	late, cancelLate := context.WithCancel(t.Context())
	queued, sent := admitNumbered(early, t, client, 2), admitNumbered(late, t, client, 3)
	patient := admitNumbered(t.Context(), t, client, 4)
	awaitQueued(t, client, 3)

	cancelEarly()
	Is(t, queued(), context.Canceled)
	close(singles)
	Equal(t, Receive(t, relay.sizes), 2)
	cancelLate()
	Is(t, sent(), context.Canceled)
	close(batches)
	Is(t, patient(), nil)
}

func TestABatchIsSplitByBytes(t *testing.T) {
	relay, client := startRelay(t, admitd.Config{}, untouched)
	large := admitd.Call{Tool: "wipe", Arguments: strings.Repeat(" ", 1500<<10)}
	for _, answer := range client.AdmitBatch(t.Context(), slices.Repeat([]admitd.Call{large}, 5)) {
		Equal(t, answer.Decision.Reason, admitd.ReasonPermissionMissing)
	}
	Equal(t, fmt.Sprint(relay.seen()), "[2 2 1]")
}

func TestARefusedBatchIsHalved(t *testing.T) {
	relay, client := startRelay(t, admitd.Config{}, func(decisions []*pb.Decision) error {
		if len(decisions) > 2 {
			return status.Error(codes.ResourceExhausted, "the reply would not fit")
		}
		return nil
	})
	calls := []admitd.Call{numbered(0), numbered(1), numbered(2), numbered(3), numbered(4)}
	for n, answer := range client.AdmitBatch(t.Context(), calls) {
		Equal(t, any(string(answer.Decision.Arguments)), calls[n].Arguments)
	}
	Equal(t, fmt.Sprint(relay.seen()), "[5 2 3 1 2]")
}

func TestALostReplyIsAskedForAgainUnderTheSameID(t *testing.T) {
	lost := make(chan string, 2)
	_, client := startRelay(t, admitd.Config{}, func(decisions []*pb.Decision) error {
		if len(lost) == cap(lost) {
			return nil
		}
		lost <- decisions[0].Id
		return status.Error([]codes.Code{codes.Internal, codes.Unavailable}[len(lost)-1], "crashed")
	})
	decision := Must(client.Admit(t.Context(), numbered(0)))
	Equal(t, [2]string{<-lost, <-lost}, [2]string{decision.ID, decision.ID})
}

func TestAnUnknownOutcomeIsADenial(t *testing.T) {
	_, client := startRelay(t, admitd.Config{}, func(decisions []*pb.Decision) error {
		decisions[0].Outcome = 99
		return nil
	})
	Is(t, Must(client.Admit(t.Context(), numbered(0))).Err(), admitd.ErrDenied)
}

func TestListingStartsAgainAfterANewSnapshot(t *testing.T) {
	relay, client := startRelay(t, admitd.Config{}, untouched)
	relay.stale.Store(true)
	var names []string
	for _, tool := range Must(client.ListTools(t.Context(), admitd.FormatMCP)).Tools {
		names = append(names, tool.ExportedName)
	}
	Equal(t, fmt.Sprint(names), "[doc.get echo edit pay slow]")
	Equal(t, relay.stale.Load(), false)
}

func BenchmarkAdmit(b *testing.B) {
	call := admitd.Call{Tool: "echo", Arguments: `{"text":"` + strings.Repeat("x", 289) + `"}`}
	for _, c := range []struct {
		callers int
		noMerge bool
	}{{1, false}, {64, false}, {64, true}} {
		b.Run(fmt.Sprintf("callers=%d/merge=%t", c.callers, !c.noMerge), func(b *testing.B) {
			client := Must(admitd.New(admitd.Config{Socket: sidecar.Socket, Caller: Agent, NoMerge: c.noMerge}))
			defer client.Close()
			b.ReportAllocs()
			var started atomic.Int64
			var callers sync.WaitGroup
			for range c.callers {
				callers.Go(func() {
					for started.Add(1) <= int64(b.N) {
						if decision, err := client.Admit(b.Context(), call); decision.Outcome != admitd.Ready {
							b.Error(decision.Message, err)
							return
						}
					}
				})
			}
			callers.Wait()
		})
	}
}
