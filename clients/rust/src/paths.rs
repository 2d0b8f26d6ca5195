use std::io::{self, ErrorKind};
use std::path::{Component, Path, PathBuf};

const MAX_LINKS: u32 = 40;

/// The absolute path with every symlink resolved, even if its tail does not exist yet.
///
/// The sidecar cannot see symlinks, so a before-hook should pass path arguments through this.
/// A dangling link is followed too, since writing to it creates its target. A relative path starts
/// from the process's working folder.
pub fn real_path(path: impl AsRef<Path>) -> io::Result<PathBuf> {
    let mut real = PathBuf::new();
    walk(&mut real, &std::path::absolute(path)?, &mut 0)?;
    Ok(real)
}

fn walk(real: &mut PathBuf, path: &Path, links: &mut u32) -> io::Result<()> {
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => _ = real.pop(),
            _ => {
                real.push(component);
                match real.read_link() {
                    Ok(_) if *links == MAX_LINKS => {
                        return Err(io::Error::other("too many levels of symbolic links"));
                    }
                    Ok(target) => {
                        *links += 1;
                        real.pop();
                        walk(real, &target, links)?;
                    }
                    // Not there yet, or not a link.
                    Err(error) if error.kind() == ErrorKind::NotFound => {}
                    Err(_) if real.symlink_metadata().is_ok_and(|file| !file.is_symlink()) => {}
                    Err(error) => return Err(error),
                }
            }
        }
    }
    Ok(())
}
