//! Published files, against answers from independent tools.

use std::io::{Read, Write};
use std::path::PathBuf;

use crate::{Desk, Ran};

fn data(name: &str) -> String {
    let folder =
        PathBuf::from(std::env::var_os("NEARBLOCK_DATA").expect("NEARBLOCK_DATA names the data folder"));
    std::path::absolute(folder.join(name)).unwrap().to_string_lossy().replace(' ', "~")
}

fn check(ran: &Ran, expected: &str, slack_m: f64) {
    let (rows, mut reader) = (ran.rows(), csv::Reader::from_path(data(expected)).unwrap());
    for answer in reader.deserialize() {
        let (row, _, _, distance, blocks): (usize, f64, f64, f64, String) = answer.unwrap();
        let is_right = (rows[row]["near_distance"].parse::<f64>().unwrap() - distance).abs()
            <= 1e-3 + 1e-7 * distance + slack_m;
        assert!(
            is_right && (slack_m > 0.0 || blocks.split(' ').any(|block| block == rows[row]["near_block"])),
            "{expected}: {:?}",
            rows[row]
        );
    }
}

#[test]
#[ignore = "needs NEARBLOCK_DATA"]
fn the_expected_answers_match() {
    let join =
        |points: &str, blocks: &str| Desk::new().ok(&format!("join {} {}", data(points), data(blocks)));
    for (points, name) in [
        ("sf/incidents", "streets"),
        ("sf/incidents", "census_blocks"),
        ("world/cities", "coastline"),
        ("world/cities", "countries"),
    ] {
        let folder = points.split_once('/').unwrap().0;
        check(
            &join(&format!("{points}.csv.gz"), &format!("{folder}/{name}.geojson.gz")),
            &format!("{folder}/expected_{name}.csv"),
            0.0,
        );
    }
    // The GeoJSON is rounded to a centimetre.
    check(&join("sf/incidents.csv.gz", "sf/streets_feet.shp.zip"), "sf/expected_streets.csv", 0.01);
}

#[test]
#[ignore = "needs NEARBLOCK_DATA"]
fn geoparquet_equals_its_wkt_twin() {
    let desk = Desk::new().with("points.csv", "lon,lat\n31,12\n20,25\n44,41\n27,27\n");
    for kind in ["point", "linestring", "polygon", "multipoint", "multilinestring", "multipolygon"] {
        let join = |ending: &str| {
            desk.ok(&format!(
                "join points.csv {} -k 9 --keep col --blocks-crs 4326",
                data(&format!("formats/geoparquet/data-{kind}-{ending}"))
            ))
        };
        let twin = join("wkt.csv");
        assert!(!twin.column("near_distance").starts_with('|'));
        for ending in ["encoding_wkb.parquet", "encoding_native.parquet"] {
            assert_eq!(join(ending).out, twin.out, "{kind} {ending}");
        }
    }
    let countries = data("formats/geoparquet/example.parquet");
    assert_eq!(
        desk.with("points.csv", "lon,lat\n35,-6\n-100,40\n")
            .ok(&format!("join points.csv {countries} --within 0 --keep iso_a3"))
            .column("near_iso_a3"),
        "TZA|USA"
    );
    for ending in ["wkb", "native"] {
        let points = data(&format!("formats/geoparquet/data-point-encoding_{ending}.parquet"));
        assert_eq!(Desk::new().ok(&format!("join {points} {points}")).column("near_block"), "0|||3");
    }
}

#[test]
#[ignore = "needs NEARBLOCK_DATA"]
fn shapefiles_are_read_zipped_among_clutter_and_without_attributes() {
    let (desk, file) = (Desk::new(), |name: &str| data(&format!("formats/shapefile/{name}")));
    let join = |blocks: &str| format!("join {} {blocks}", file("crimes.shp"));
    let (ground, feet) =
        (desk.ok(&join(&file("streets.shp"))), desk.ok(&(join(&file("streets.shp")) + " --planar")));
    let distance =
        |row: &std::collections::HashMap<String, String>| row["near_distance"].parse::<f64>().unwrap();
    assert!(
        ground.rows().len() == 287
            && ground
                .rows()
                .iter()
                .zip(&feet.rows())
                .all(|(m, ft)| (distance(m) - 0.30483 * distance(ft)).abs() < 0.01)
    );

    let members = [
        ("__MACOSX/gis/._Streets.SHP", "streets.prj"),
        ("gis/Streets.SHP", "streets.shp"),
        ("gis/Streets.PRJ", "streets.prj"),
        ("gis/schools.shp", "schools.shp"),
    ];
    for count in [3, 4] {
        let mut archive =
            zip::ZipWriter::new(std::fs::File::create(desk.path(&format!("{count}.zip"))).unwrap());
        for (name, source) in &members[..count] {
            archive.start_file(*name, zip::write::SimpleFileOptions::default()).unwrap();
            archive.write_all(&std::fs::read(file(source)).unwrap()).unwrap();
        }
        archive.finish().unwrap();
    }
    assert_eq!(
        [desk.ok(&join("3.zip")).out, desk.ok(&join("4.zip --layer streets")).out],
        [&ground.out[..]; 2]
    );
    desk.fails(&join("4.zip"), 2, "choose among gis/Streets, gis/schools with --layer");
    let shapes = std::fs::read(file("streets.shp")).unwrap();
    desk.with("cut.shp", &shapes[..9_000]).fails(&join("cut.shp"), 1, "cut.shp: shape");
}

#[test]
#[ignore = "needs NEARBLOCK_DATA"]
fn a_geopackage_needs_its_layer_chosen() {
    let (desk, file) = (
        Desk::new().with("points.csv", "lon,lat\n14.403,50.1035\n"),
        data("formats/geopackage/bubenec.gpkg"),
    );
    desk.fails(&format!("join points.csv {file}"), 2, "choose among buildings, plots, streets, tessellation");
    for layer in ["buildings", "plots", "streets", "tessellation"] {
        let [ground, mapped] = ["", "--planar"].map(|option| {
            desk.ok(&format!("join points.csv {file} --layer {layer} --boundary {option}"))
                .column("near_distance")
        });
        let scale = ground.parse::<f64>().unwrap() / mapped.parse::<f64>().unwrap();
        assert!((scale - 50.1035f64.to_radians().cos()).abs() < 0.003, "{layer}: {ground} and {mapped}");
    }
}

#[test]
#[ignore = "needs NEARBLOCK_DATA"]
fn csv_spectrum_cells_come_through() {
    for file in std::fs::read_dir(data("formats/csv-spectrum/csvs")).unwrap().map(|file| file.unwrap().path())
    {
        let (mut text, name) = (String::new(), file.file_stem().unwrap().to_str().unwrap());
        std::fs::File::open(&file).unwrap().read_to_string(&mut text).unwrap();
        // A location goes before each record, whose own bytes stay as they are.
        let mut reader = csv::ReaderBuilder::new().has_headers(false).from_reader(text.as_bytes());
        let starts: Vec<_> =
            reader.records().map(|record| record.unwrap().position().unwrap().byte() as usize).collect();
        for (nth, &start) in starts.iter().enumerate().rev() {
            text.insert_str(
                start + usize::from(text[start..].starts_with('\n')),
                if nth == 0 { "lon,lat," } else { "10,0," },
            );
        }
        let desk = Desk::new().with("points.csv", &text);
        desk.ok("join points.csv streets.geojson -o out.jsonl");
        let json = std::fs::read_to_string(data(&format!("formats/csv-spectrum/json/{name}.json"))).unwrap();
        // Git has taken the carriage returns out of some copies of the CSV files.
        let json = if text.contains('\r') { json } else { json.replace("\\r\\n", "\\n") };
        let expected: serde_json::Value = serde_json::from_str(&json).unwrap();
        // One expectation is a bare object, whose phone number is not its CSV's.
        let Some(expected) = expected.as_array() else { continue };
        let written = desk.read("out.jsonl");
        assert_eq!(written.lines().count(), expected.len(), "{name}");
        for (line, expected) in written.lines().zip(expected) {
            let row: serde_json::Value = serde_json::from_str(line).unwrap();
            assert!(
                expected
                    .as_object()
                    .unwrap()
                    .iter()
                    .all(|(key, cell)| row[key].as_str().unwrap_or_default() == cell),
                "{name}: {line}"
            );
        }
    }
}
