//! Nothing is lost.

use std::io::{Read, Write};
use std::process::Stdio;

use crate::{Desk, Ran, STREETS, gzip, many_rows};

fn names(desk: &Desk) -> Vec<String> {
    let mut names: Vec<_> = std::fs::read_dir(&desk.0)
        .unwrap()
        .map(|file| file.unwrap().file_name().into_string().unwrap())
        .collect();
    names.sort();
    names
}

#[test]
fn a_bad_record_names_its_line_and_leaves_the_earlier_file() {
    let (rows, packed) = (many_rows(40_000), gzip(many_rows(40_000)));
    let cases: [(Vec<u8>, &str); 9] = [
        ((rows.clone() + "1,a,north,0\n").into(), "points: line 80002: `north` in column `lon`"),
        ((rows.clone() + "1,a,b,10,0\n").into(), "points: line 80002 has 5 cells"),
        ((rows + "1,\"a,10,0\n").into(), "points: line 80002: a quote is never closed"),
        ("id,lon,lat\n\"1,10,0\n\"2\",10,0\n".into(), "line 2: a quote is never closed"),
        (
            format!("id,lon,lat\n1,10,0\n{}", "9".repeat(17 << 20)).into(),
            "line 3: a record is longer than 16 MiB",
        ),
        (packed[..packed.len() - 500].into(), "cut short"),
        ("{\"lon\":10,\"lat\":0}\n\n{\"lon\":10,".into(), "points: line 3: not one JSON object"),
        (b"PAR1\x15\0\0\0\0\0\0\0\0\0\0\0\0".into(), "cut short"),
        (b"PK\x03\x04\0\0".into(), "cut short"),
    ];
    for (bytes, reason) in cases {
        let desk = Desk::new().with("points", bytes).with("out.csv", "earlier");
        desk.fails("join points streets.geojson -o out.csv", 1, reason);
        assert_eq!((desk.read("out.csv"), names(&desk).len()), ("earlier".to_owned(), 3));
    }
}

#[test]
fn an_input_is_never_overwritten() {
    let desk = Desk::new().with("points.csv", "lon,lat\n10,0\n");
    desk.fails("join points.csv streets.geojson -o ./points.csv", 2, "would overwrite");
    desk.fails("summarize points.csv streets.geojson --within 1 -o streets.geojson", 2, "would overwrite");
    let points = std::fs::File::open(desk.path("points.csv")).unwrap();
    assert_eq!(Ran::of(desk.command("join - streets.geojson -o points.csv").stdin(points)).code, 2);
    assert_eq!([desk.read("points.csv"), desk.read("streets.geojson")], ["lon,lat\n10,0\n", STREETS]);
}

#[test]
fn a_kill_leaves_the_earlier_file() {
    let desk = Desk::new().with("out.csv", "earlier");
    let mut child = desk.command("join - streets.geojson -o out.csv").stdin(Stdio::piped()).spawn().unwrap();
    // The pipe holds little, so most of this has been read, and some written, by the time it returns.
    child.stdin.as_mut().unwrap().write_all(many_rows(150_000).as_bytes()).unwrap();
    assert_eq!(names(&desk).len(), 3);
    child.kill().unwrap();
    child.wait().unwrap();
    assert_eq!(desk.read("out.csv"), "earlier");
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_disk_is_an_error() {
    Desk::new().with("points.csv", "lon,lat\n10,0\n").fails(
        "join points.csv streets.geojson -o /dev/full",
        1,
        "/dev/full: No space left",
    );
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let desk = Desk::new().with("points.csv", many_rows(60_000));
    let mut child = desk
        .command("join points.csv streets.geojson")
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    child.stdout.take().unwrap().read_exact(&mut [0; 100]).unwrap();
    let ended = child.wait_with_output().unwrap();
    assert!(ended.status.success() && ended.stderr.is_empty(), "{ended:?}");
}

#[test]
fn a_files_text_does_not_drive_the_terminal() {
    let log =
        Desk::new().with("points.csv", "lon,lat\n\u{1b}[2J,0\n").run("join points.csv streets.geojson").log;
    assert!(log.contains("[2J") && !log.contains('\u{1b}'), "{log:?}");
}
