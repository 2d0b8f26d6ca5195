package main

import (
	"os"
	"regexp"
	"testing"

	"admitd.example/admitd/admitdtest"
	. "admitd.example/admitd/internal/fixture"
)

func run(t *testing.T, arguments ...string) string {
	output := Must(os.Create(t.TempDir() + "/stdout"))
	defer output.Close()
	stdout, args := os.Stdout, os.Args
	defer func() { os.Stdout, os.Args = stdout, args }()
	os.Stdout, os.Args = output, append([]string{"example"}, arguments...)
	main()
	return string(Must(os.ReadFile(output.Name())))
}

func TestTheRegistryIsWhatTheHandlersExport(t *testing.T) {
	Equal(t, run(t, "export"), string(Must(os.ReadFile("registry/tools.json"))))
}

func TestTheAgentRuns(t *testing.T) {
	t.Setenv("ADMITD_SOCKET", admitdtest.Start(t, "registry").Socket)
	want := regexp.MustCompile(`^order_status \[\] A1 has shipped
refund \[\] refunded 20
refund \[approval_required\] .+
refund \[denied\] .*Refunds end at 1,000.*
$`)
	if output := run(t); !want.MatchString(output) {
		t.Fatal(output)
	}
}
