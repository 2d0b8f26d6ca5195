package admitd_test

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"admitd.example/admitd"
	. "admitd.example/admitd/internal/fixture"
)

func TestRealPath(t *testing.T) {
	root := Must(filepath.EvalSymlinks(t.TempDir()))
	Is(t, os.MkdirAll(root+"/out/deep", 0o700), nil)
	for link, target := range map[string]string{"link": "out/deep", "dangling": root + "/out/new", "loop": "loop"} {
		Is(t, os.Symlink(target, root+"/"+link), nil)
	}
	t.Chdir(root + "/out")
	for path, want := range map[string]string{
		"link/not/yet":       "/out/deep/not/yet",
		"link/../file":       "/out/file",
		"dangling":           "/out/new",
		"missing/../link//.": "/out/deep",
		root + "/link":       "/out/deep",
	} {
		Equal(t, Must(admitd.RealPath(path, root)), root+want)
	}
	Equal(t, Must(admitd.RealPath("../link", "")), root+"/out/deep")
	_, err := admitd.RealPath("loop/x", root)
	Is(t, err, syscall.ELOOP)
	_, err = admitd.RealPath("link\x00", root)
	Is(t, err, syscall.EINVAL)
}
