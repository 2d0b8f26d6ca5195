package admitd

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	pb "admitd.example/admitd/internal/admitdv1"
)

const longPoll = 30 * time.Second

// ApprovalState is where an approval stands.
type ApprovalState string

const (
	ApprovalPending   ApprovalState = "PENDING"
	ApprovalApproved  ApprovalState = "APPROVED"
	ApprovalRejected  ApprovalState = "REJECTED"
	ApprovalExpired   ApprovalState = "EXPIRED"
	ApprovalUsed      ApprovalState = "USED"
	ApprovalCancelled ApprovalState = "CANCELLED" // its session was closed
)

// Approval is a request for a person's consent to one action in one session.
type Approval struct {
	ID     string
	State  ApprovalState
	Caller Caller
	Pinned bool // the socket vouched for the caller

	Tool             string
	Version          string
	DefinitionDigest string
	Effect           string
	Risk             string
	Arguments        json.RawMessage // with each sensitive value masked
	Masked           []string        // JSON pointers to those values
	Facts            json.RawMessage
	Message          string // why approval is needed
	RuleIDs          []string

	Created, Expires, Decided time.Time // Decided is zero until then
	Approver                  string
	Reason                    string // what the approver wrote
	ConfirmedByHost           bool
}

func approvalOf(a *pb.Approval) Approval {
	approval := Approval{
		ID: a.GetId(), State: ApprovalState(strings.TrimPrefix(a.GetState().String(), "APPROVAL_STATE_")),
		Caller: callerOf(a.GetCaller()), Pinned: a.GetPinned(),
		Tool: a.GetTool(), Version: a.GetVersion(), DefinitionDigest: a.GetDefinitionDigest(),
		Effect: a.GetEffect(), Risk: a.GetRisk(), Masked: a.GetMasked(),
		Arguments: json.RawMessage(cmp.Or(a.GetArgumentsJson(), "{}")),
		Facts:     json.RawMessage(cmp.Or(a.GetFactsJson(), "{}")),
		Message:   a.GetMessage(), RuleIDs: a.GetRuleIds(),
		Created: time.UnixMilli(a.GetCreatedMs()), Expires: time.UnixMilli(a.GetExpiresMs()),
		Approver: a.GetApprover(), Reason: a.GetReason(), ConfirmedByHost: a.GetConfirmedByHost(),
	}
	if a.GetDecidedMs() != 0 {
		approval.Decided = time.UnixMilli(a.GetDecidedMs())
	}
	return approval
}

// Approval returns one of this session's approvals as it stands.
func (c *Client) Approval(ctx context.Context, id string) (Approval, error) {
	return c.link.approval(ctx, c.caller, id)
}

// WaitApproval blocks until one of this session's approvals is no longer pending, or ctx ends.
// It outlasts a restart of the sidecar.
func (c *Client) WaitApproval(ctx context.Context, id string) (Approval, error) {
	return c.link.waitApproval(ctx, c.caller, id)
}

// ConfirmApproval reports what the runtime's own user answered. The project needs `host_approval: true`.
func (c *Client) ConfirmApproval(ctx context.Context, id string, approve bool, reason string) (Approval, error) {
	request := &pb.ConfirmApprovalRequest{Caller: c.caller, ApprovalId: id, Approve: approve, Reason: reason}
	reply, err := once(ctx, c.link, c.link.timeout, c.link.rpc.ConfirmApproval, request)
	if err != nil {
		return Approval{}, err
	}
	return approvalOf(reply.Approval), nil
}

// AdmitAndWait is Admit, then Await.
func (c *Client) AdmitAndWait(ctx context.Context, call Call) (Decision, error) {
	decision, err := c.Admit(ctx, call)
	if err != nil {
		return decision, err
	}
	return c.Await(ctx, decision)
}

// Await blocks while a decision needs approval, and then admits the same call again under its id.
// It outlasts a restart of the sidecar. If the approval expires, or with an error such as the end of
// ctx, it returns the decision that still needs approval.
func (c *Client) Await(ctx context.Context, decision Decision) (Decision, error) {
	// An approval that an equal call used first leads to a new one.
	for decision.Outcome == ApprovalRequired && !decision.DryRun {
		approval, err := c.link.waitApproval(ctx, decision.request.GetCaller(), decision.ApprovalID)
		if err != nil || approval.State == ApprovalExpired {
			return decision, err
		}
		next, err := c.link.admitPatiently(ctx, decision.request)
		if err != nil {
			return decision, err
		}
		decision = next
	}
	return decision, nil
}

// Resume takes up an approval that an earlier process of this project and subject asked for. It blocks
// until the approval is decided, and admits its call in its own session: see Decision.Caller.
//
// The approval supplies the tool, version and facts, and the arguments unless call has some. They must
// be given again if a value in them is masked. The other fields of call apply as usual.
func (c *Client) Resume(ctx context.Context, id string, call Call) (Decision, error) {
	anySession := &pb.Caller{Project: c.caller.Project, Subject: c.caller.Subject}
	approval, err := c.link.approval(ctx, anySession, id)
	if err != nil {
		return Decision{}, err
	}
	call.Tool, call.Version = approval.Tool, approval.Version
	if call.Facts == nil {
		call.Facts = approval.Facts
	}
	if call.Arguments == nil {
		if len(approval.Masked) > 0 {
			return Decision{}, fmt.Errorf("%w: approval %s masks %q: give its arguments again", ErrInvalid, id, approval.Masked)
		}
		call.Arguments = approval.Arguments
	}
	job, err := c.WithCaller(approval.Caller).prepare(ctx, call)
	if err != nil {
		return Decision{}, err
	}
	if approval, err = c.link.waitApproval(ctx, anySession, id); err != nil {
		return Decision{}, err
	}
	if approval.State == ApprovalExpired || approval.State == ApprovalUsed {
		return Decision{}, fmt.Errorf("%w: approval %s is %s", ErrDenied, id, strings.ToLower(string(approval.State)))
	}
	return c.link.admitPatiently(ctx, job.request)
}

func (l *link) approval(ctx context.Context, caller *pb.Caller, id string) (Approval, error) {
	request := &pb.WaitApprovalRequest{Caller: caller, ApprovalId: id, WaitMs: new(uint32(0))}
	reply, err := repeatable(ctx, l, l.rpc.WaitApproval, request)
	if err != nil {
		return Approval{}, err
	}
	return approvalOf(reply.Approval), nil
}

func (l *link) waitApproval(ctx context.Context, caller *pb.Caller, id string) (Approval, error) {
	request := &pb.WaitApprovalRequest{Caller: caller, ApprovalId: id, WaitMs: new(uint32(longPoll.Milliseconds()))}
	for pause := minBackoff; ; pause = longer(pause) {
		reply, err := once(ctx, l, longPoll+l.timeout, l.rpc.WaitApproval, request)
		if err == nil && reply.State != pb.ApprovalState_APPROVAL_STATE_PENDING {
			return approvalOf(reply.Approval), nil
		}
		if err == nil {
			pause = minBackoff
		} else if !errors.Is(err, ErrUnavailable) {
			return Approval{}, err
		}
		if err := sleep(ctx, pause); err != nil {
			return Approval{}, err
		}
	}
}

// admitPatiently keeps asking while the sidecar is unavailable, since a person has already answered.
func (l *link) admitPatiently(ctx context.Context, request *pb.AdmitRequest) (Decision, error) {
	for pause := minBackoff; ; pause = longer(pause) {
		decision, err := l.admit(newJob(ctx, request))
		if !errors.Is(err, ErrUnavailable) && decision.Reason != ReasonUnavailable {
			return decision, err
		}
		if err := sleep(ctx, pause); err != nil {
			return Decision{}, err
		}
	}
}
