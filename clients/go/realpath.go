package admitd

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

const maxLinks = 40

// RealPath returns an absolute path with every symlink resolved, dangling ones too. The end of the
// path need not exist. A relative path starts from cwd, or if that is empty from the process's folder.
//
// The sidecar cannot see symlinks, so pass path arguments through this before they are admitted.
func RealPath(path, cwd string) (string, error) {
	// filepath.Join would drop "link/.." before the link is read.
	if !filepath.IsAbs(path) && cwd != "" {
		path = cwd + "/" + path
	}
	if !filepath.IsAbs(path) {
		here, err := os.Getwd()
		if err != nil {
			return "", err
		}
		path = here + "/" + path
	}
	resolved, rest := "/", path
	for links := 0; rest != ""; {
		var name string
		name, rest, _ = strings.Cut(rest, "/")
		next := filepath.Join(resolved, name)
		target, err := os.Readlink(next)
		switch {
		case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.EINVAL) && !strings.Contains(name, "\x00"):
			resolved = next // no link
		case err != nil:
			return "", err
		case links == maxLinks:
			return "", &fs.PathError{Op: "realpath", Path: path, Err: syscall.ELOOP}
		default:
			links++
			rest = target + "/" + rest
			if filepath.IsAbs(target) {
				resolved = "/"
			}
		}
	}
	return resolved, nil
}
