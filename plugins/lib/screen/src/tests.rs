use super::*;

fn in_pieces(output: &[u8], size: usize) -> Vec<u8> {
    let mut screen = Screen::default();
    let mut shown: Vec<u8> = output.chunks(size).flat_map(|piece| screen.push(piece)).collect();
    shown.extend(screen.take());
    shown
}

#[test]
fn plain_output_stays_the_same() {
    let long = "你好\t".repeat(100_000);
    for output in [&b"a\tb\n\n  c  "[..], b"a\r\nb\r\n\r\n", b"a\r\r\n", b"\xff\0\x80\n", long.as_bytes()] {
        assert!([1, 7, 1 << 20].iter().all(|size| in_pieces(output, *size) == output));
    }
}

#[test]
fn a_redraw_leaves_what_a_terminal_would_show() {
    for (output, shown) in [
        ("\x1b[1;31mred\x1b(B\x1b[m \x1b[38:5:1mtoo\x1b[0m\r\n", "red too\r\n"),
        ("\x1b[?25l\x1b[?1u\x1b]0;title\x07\x1b]8;;http://a\x1b\\link\x1b]8;;\x1b\\", "link"),
        ("10%\r50%\r100%\ndone", "100%\ndone"),
        ("a long one\rshort\n", "shortg one\n"),
        ("a long one\r\x1b[Kshort\n", "short\n"),
        ("last\r", "last"),
        ("你好世界\r再见", "再见世界"),
        ("⠙\x1b[1G\x1b[0K⠹\x1b[1G\x1b[0Kadded", "added"),
        ("wait |\x08/\x08-\x08ok", "wait ok"),
        ("_\x08a_\x08b", "ab"),
        ("keep\na 1\nb 1\n\x1b[2Aa 2\nb 2\n", "keep\na 2\nb 2\n"),
        ("a 1\r\nb 1\r\n\x1b[2Fa 100\r\n\x1b[1Eend", "a 100\r\nb 1\r\nend"),
        ("keep\na\nb\x1b[2K\x1b[1A\x1b[2K\x1b[Gc\n", "keep\nc\n"),
        ("keep\na\nb\n\x1b[2A\x1b[Jc", "keep\nc"),
        ("a\n\x1b[9Ab\x1b[9B\rc", "b\nc"),
        ("ab\x1b[2Kc\x1b[2Cd\x1b[5C\n", "  c  d\n"),
        ("abcd\x1b[3D\x1b[1K", "  cd"),
        ("at \x1b71%\x1b8\x1b[K99%", "at 99%"),
        ("an error\x1b[H\x1b[2J\x1b[3J\x1b[Anext", "an error\nnext"),
        ("a\x1b]never ended\nb\x1b[1\nc\x1b你", "a\nb\nc你"),
    ] {
        for size in [1, 2, 3, 1000] {
            assert_eq!(String::from_utf8_lossy(&in_pieces(output.as_bytes(), size)), shown, "{output:?}");
        }
    }
}

#[test]
fn any_bytes_are_taken_and_little_is_kept() {
    let parts: Vec<&[u8]> = b"\x1b[ \x1b[ \x1b 1 2 99999 ? A B C D E F G H J K s u \r \n \x08 ab \xe4 \xbd"
        .split(|byte| *byte == b' ')
        .collect();
    let (mut screen, mut random) = (Screen::default(), 1_usize);
    for round in 0..200_000 {
        random = random.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        screen.push(parts[(random >> 33) % parts.len()]);
        if round % 5000 == 0 {
            screen.push(&b"line\n".repeat(10_000));
        }
        assert!(screen.text().len() < 2 * WINDOW_BYTES);
    }
}
