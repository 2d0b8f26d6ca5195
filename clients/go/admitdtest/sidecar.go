// Package admitdtest starts a real sidecar for tests. The program is $ADMITD_BIN, or admitd on the PATH.
package admitdtest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials/insecure"
	health "google.golang.org/grpc/health/grpc_health_v1"

	"admitd.example/admitd"
)

const (
	startTimeout = time.Minute
	pollInterval = 25 * time.Millisecond
)

// Sidecar is an `admitd serve --dev` process with sockets and state of its own.
type Sidecar struct {
	Socket      string
	AdminSocket string
	State       string // the folder, which holds receipt.jwks.json

	folder    string
	arguments []string
	kill      func() // blocks until the process is gone
}

// Start serves registry files or folders until the test ends. Flags of `admitd serve` may follow them.
func Start(t testing.TB, registry ...string) *Sidecar {
	t.Helper()
	sidecar, err := Launch(registry...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := sidecar.Close(); err != nil {
			t.Error(err)
		}
	})
	return sidecar
}

// Launch is Start for a TestMain that shares one sidecar between tests. Close it when done.
func Launch(registry ...string) (*Sidecar, error) {
	folder, err := os.MkdirTemp("", "admitd") // a test's own folder can be too long for a socket
	if err != nil {
		return nil, err
	}
	s := &Sidecar{
		Socket: filepath.Join(folder, "agent.sock"), AdminSocket: filepath.Join(folder, "admin.sock"),
		State: filepath.Join(folder, "state"), folder: folder, kill: func() {},
	}
	s.arguments = append([]string{"serve", "--dev"}, registry...)
	s.arguments = append(s.arguments, "--socket", s.Socket, "--admin-socket", s.AdminSocket, "--state", s.State)
	if err := s.Restart(); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// Client returns a client that is closed when the test ends.
func (s *Sidecar) Client(t testing.TB, caller admitd.Caller) *admitd.Client {
	t.Helper()
	client, err := admitd.New(admitd.Config{Socket: s.Socket, Caller: caller, Timeout: startTimeout})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = client.Close() }) // the test may have closed it
	return client
}

// Approve approves a pending call in the name of a subject.
func (s *Sidecar) Approve(id, approver string) error {
	return s.Admin("approvals", "approve", id, "--as", approver)
}

// Reject rejects a pending call in the name of a subject.
func (s *Sidecar) Reject(id, approver, reason string) error {
	return s.Admin("approvals", "reject", id, "--as", approver, "--reason", reason)
}

// Admin runs a command, such as `suspend --tool NAME`, on the admin socket.
func (s *Sidecar) Admin(arguments ...string) error {
	command := program(arguments)
	command.Args = append(command.Args, "--admin-socket", s.AdminSocket)
	if output, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", command, err, output)
	}
	return nil
}

// Kill ends the process as a crash would, and keeps its state.
func (s *Sidecar) Kill() { s.kill() }

// Restart kills the process if it is running, starts another on the same state, and blocks until it serves.
func (s *Sidecar) Restart() error {
	s.kill()
	log, err := os.Create(filepath.Join(s.folder, "log"))
	if err != nil {
		return err
	}
	defer log.Close()
	command := program(s.arguments)
	command.Stdout, command.Stderr = log, log
	if err := command.Start(); err != nil {
		return fmt.Errorf("admitdtest: put admitd on the PATH or set ADMITD_BIN: %w", err)
	}
	running, exited := context.WithCancelCause(context.Background())
	go func() { exited(fmt.Errorf("it exited: %v", command.Wait())) }()
	s.kill = func() {
		_ = command.Process.Kill() // fails only if it is gone already
		<-running.Done()
	}
	if err := s.awaitServing(running); err != nil {
		s.kill()
		output, _ := os.ReadFile(log.Name())
		return fmt.Errorf("admitdtest: the sidecar did not start: %w\n%s", err, output)
	}
	return nil
}

// Close kills the process and removes its sockets and state.
func (s *Sidecar) Close() error {
	s.kill()
	return os.RemoveAll(s.folder)
}

func (s *Sidecar) awaitServing(running context.Context) error {
	ctx, cancel := context.WithTimeout(running, startTimeout)
	defer cancel()
	conn, err := grpc.NewClient("unix:"+s.Socket, grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: pollInterval, Multiplier: 1, MaxDelay: pollInterval},
			MinConnectTimeout: startTimeout,
		}))
	if err != nil {
		return err
	}
	defer conn.Close()
	for ctx.Err() == nil {
		reply, err := health.NewHealthClient(conn).Check(ctx, &health.HealthCheckRequest{})
		if err == nil && reply.Status == health.HealthCheckResponse_SERVING {
			return nil
		}
		time.Sleep(pollInterval)
	}
	return context.Cause(ctx)
}

func program(arguments []string) *exec.Cmd {
	return exec.Command(cmp.Or(os.Getenv("ADMITD_BIN"), "admitd"), arguments...)
}
