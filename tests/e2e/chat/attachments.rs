//! Images: each is attached and shown, or refused with the cause.

use std::{
    fs,
    os::unix::fs::{PermissionsExt, symlink},
};

use super::*;

/// How many images the last message of a request has.
fn images_in(request: &Request) -> usize {
    let last = request.messages().iter().rfind(|message| message["role"] == "user").unwrap();
    last.to_string().matches("data:image/").count()
}

/// Waits for a text, wherever the window breaks it.
#[track_caller]
fn says<'a>(terminal: &'a Terminal, text: &str) -> &'a Terminal {
    let joined = |text: &str| text.replace([' ', '\n'], "");
    terminal.until(text, |screen| joined(&screen.contents()).contains(&joined(text)))
}

#[test]
fn an_image_is_attached_from_chinese_text_and_from_each_form_of_a_drop() {
    each_width(|columns| {
        let model = Model::plays((0..7).map(|at| Response::text(&format!("Seen {at}"))));
        let dshd = Dshd::with(&model);
        dshd.write("shot.gif", GIF);
        let path = dshd.write(dshd.user.join("截 图.gif"), GIF).display().to_string();
        let terminal = chat_at(&dshd, columns);
        terminal.keys("看@shot.gif这个图\r").shows("[image").shows("Seen 0");
        let url = format!("file://{}", path.replace(' ', "%20"));
        for (at, drop) in (1..).zip([format!("'{path}' "), path.replace(' ', "\\ "), url, path.clone()]) {
            terminal.keys("看").paste(&drop).shows("› 看 [Image 截 图.gif]");
            terminal.keys("\r").shows(&format!("Seen {at}"));
        }
        // Some terminals type a drop.
        terminal.keys(&format!("'{path}'\r")).shows("Seen 5");
        terminal.paste(&format!("@gone.png {path}\n").repeat(20)).keys("\r").shows("Seen 6");
        assert_eq!(model.requests().iter().map(images_in).collect::<Vec<_>>(), [1, 1, 1, 1, 1, 1, 0]);
    });
}

#[test]
fn an_image_that_cannot_be_sent_is_refused_with_the_cause_and_the_draft_is_kept() {
    each_width(|columns| {
        let model = echo();
        let dshd = Dshd::with(&model);
        dshd.config("[plugins.llm.config.providers.env]\nmodels.other.images = false");
        dshd.write("shot.gif", GIF);
        dshd.write("old.bmp", "BM");
        dshd.write("text.png", "words");
        File::create(dshd.work.join("huge.png")).unwrap().set_len(17 << 20).unwrap();
        let terminal = chat_at(&dshd, columns);
        let refuses = |name: &str, cause: &str| {
            says(terminal.keys(&format!("\x15看@{name}吧\r")), &format!("Cannot attach {name}: {cause}"));
            terminal.shows(&format!("› 看@{name}吧")).shows("not sent");
        };
        refuses("shoot.gif", "there is no such file; did you mean `shot.gif`?");
        refuses("old.bmp", "an image must be PNG");
        refuses("text.png", "it is not a PNG");
        refuses("huge.png", "it is larger than 16 MiB");
        // The next message comes at once, and must wait for the change.
        terminal.keys("\x15/model env/other\r");
        refuses("shot.gif", "env/other takes no images");
        assert!(model.requests().is_empty());

        terminal.keys("\r").shows("Sent without shot.gif").shows("heard 看@shot.gif吧.");
        assert_eq!(images_in(&model.request(0)), 0);
    });
}

#[test]
fn ctrl_v_pastes_an_image_or_says_what_it_needs() {
    each_width(|columns| {
        let model = Model::plays([Response::text("Seen")]);
        let dshd = Dshd::with(&model);
        let (bin, image) = (dshd.root().join("bin"), dshd.write("copied", GIF));
        fs::create_dir(&bin).unwrap();
        symlink("/usr/bin/setsid", bin.join("setsid")).unwrap();
        let dshd = dshd.env("PATH", &bin);
        let install = |name: &str, script: &str| {
            let program = dshd.write(bin.join(name), format!("#!/bin/sh\n{script}"));
            fs::set_permissions(program, fs::Permissions::from_mode(0o755)).unwrap();
        };
        let terminal = chat_at(&dshd, columns);
        says(terminal.keys("看\x16"), "needs wl-paste (of wl-clipboard) or xclip");
        install("wl-paste", "echo no display >&2; exit 1");
        says(terminal.keys("\x16"), "wl-paste failed (no display)");
        install(
            "xclip",
            &format!("case $5 in TARGETS) echo image/gif;; image/gif) /bin/cat {};; esac", image.display()),
        );
        terminal.keys("\x16").shows("› 看 [Image from the clipboard]").keys("\r").shows("Seen");
        assert_eq!(images_in(&model.request(0)), 1);
    });
}
