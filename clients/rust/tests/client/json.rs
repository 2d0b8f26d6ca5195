use std::os::unix::fs::symlink;

use admitd::{input_digest, real_path};

use crate::support::Folder;

#[test]
fn text_that_serde_json_would_read_as_another_value_is_refused() {
    let smuggled = r#"{"a": {"\u0024serde_json::private::RawValue": "{\"path\": \"/etc\"}"}}"#;
    assert!(input_digest(smuggled).unwrap_err().to_string().contains("reserved"));
    assert!(input_digest(r#"{"a": "$serde_json::private::RawValue"}"#).is_ok());
}

#[test]
fn the_scan_is_not_misled_by_strings_or_spellings() {
    let same =
        input_digest(r#"{"k:\\": "\":[9007199254740993", "n": -1000000000000000000}"#).unwrap();
    assert_eq!(input_digest(r#"{"n": -0.10E+19, "k\u003a\\": "\":[9007199254740993"}"#), Ok(same));
    for number in ["9007199254740991", "9007199254740990.9", "9007199254740992", "1e23"] {
        assert!(input_digest(&format!(r#"{{"n": {number}}}"#)).is_ok(), "{number}");
    }
    for number in ["9007199254740991.4", "9007199254740991.9", "-9007199254740993", "1e400"] {
        assert!(input_digest(&format!(r#"{{"n": {number}}}"#)).is_err(), "{number}");
    }
}

#[test]
fn real_path_follows_links_into_what_does_not_exist_yet() {
    let folder = Folder::new("paths");
    let at = |path: &str| folder.0.join(path);
    std::fs::create_dir_all(at("outside/deep")).unwrap();
    symlink("outside/deep", at("link")).unwrap();
    symlink(at("outside/new"), at("dangling")).unwrap();
    symlink("loop", at("loop")).unwrap();
    for (path, real) in [
        ("link/a/b", "outside/deep/a/b"),
        ("link/../a", "outside/a"),
        ("missing/../link/./a", "outside/deep/a"),
        ("dangling", "outside/new"),
    ] {
        assert_eq!(real_path(at(path)).unwrap(), at(real));
    }
    assert!(real_path(at("loop/a")).is_err());
    assert!(real_path(at("nul\0")).is_err());
}
