//! Tables whose columns could be misread.

use crate::Desk;

/// 10.005, 0.0002 with the SRID 4326, as PostGIS writes it.
const EXTENDED_WKB: &str = "0101000020E6100000C3F5285C8F0224402D431CEBE2362A3F";

fn joined(table: &str, options: &str) -> crate::Ran {
    Desk::new().with("points.csv", table).ok(&format!("join points.csv streets.geojson {options}"))
}

#[test]
fn a_point_may_be_in_any_well_known_form() {
    let plain_wkb = EXTENDED_WKB.replace("20E6100000", "00");
    let copied = format!("\\x{plain_wkb}");
    let texts = [
        "SRID=4326;POINT(10.005 0.0002)",
        "SRID=4326;POINT(10.005 0.0002 12)",
        "MULTIPOINT((10.005 0.0002))",
    ];
    for cell in [EXTENDED_WKB, &plain_wkb, &copied].into_iter().chain(texts) {
        assert_eq!(
            joined(&format!("id,geom\n1,{cell}\n2,"), "").column("near_distance"),
            "22.115|",
            "{cell}"
        );
    }
}

#[test]
fn a_stated_srid_is_the_crs_of_points_and_of_blocks() {
    let mercator = "SRID=3857;POINT(1113751.5054 22.2639)";
    let desk = Desk::new()
        .with("mercator.csv", format!("id,geom\n1,{mercator}"))
        .with("degrees.csv", format!("id,geom\n1,{EXTENDED_WKB}"))
        .with("mixed.csv", format!("id,geom\n1,{mercator}\n2,{EXTENDED_WKB}"));
    assert_eq!(desk.ok("join mercator.csv streets.geojson").column("near_distance"), "22.115");
    assert_eq!(desk.ok("join degrees.csv mercator.csv").column("near_distance"), "0.000");
    assert_eq!(desk.ok("join mercator.csv degrees.csv").column("near_distance"), "0.000");
    desk.fails("join mixed.csv streets.geojson", 1, "line 3: its SRID 4326");
    desk.fails("join degrees.csv mixed.csv", 1, "line 3: its SRID 4326");
}

#[test]
fn whole_numbers_do_not_pass_for_a_location() {
    for table in ["point;x;y\n12,5;10,005;0,0002", "location,x,y\n\"Sheds (3, 4)\",10.005,0.0002"] {
        assert_eq!(joined(table, "").column("near_distance"), "22.115", "{table}");
    }
}

#[test]
fn an_address_with_no_pair_below_it_is_unlocated() {
    let table = "location\n\"1 Elm St\nTown\n(0.0002, 10.005)\"\n\"2 Elm St\nTown\"";
    assert_eq!(joined(table, "").column("near_distance"), "22.115|");
}

#[test]
fn with_another_crs_geometry_comes_before_lon_and_lat() {
    let table = "lon,lat,geometry\n10.005,0.0002,POINT(1113751.5054 22.2639)";
    assert_eq!(joined(table, "--points-crs EPSG:3857").column("near_distance"), "22.115");
    assert_eq!(joined(table, "--points-crs EPSG:4326").column("near_distance"), "22.115");
}

#[test]
fn blocks_in_a_projected_crs_are_never_read_from_lon_and_lat() {
    let desk = Desk::new()
        .with("points.csv", "lon,lat\n10.005,0.0002")
        .with("both.csv", "lon,lat,x,y\n10.005,0.0002,1113751.5054,22.2639");
    assert_eq!(desk.ok("join points.csv both.csv --blocks-crs EPSG:3857").column("near_distance"), "0.000");
    desk.fails("join points.csv points.csv --blocks-crs EPSG:3857", 2, "hold longitudes and latitudes");
}

#[test]
fn the_location_columns_of_blocks_can_be_named() {
    let desk = Desk::new()
        .with("points.csv", "lon,lat\n10.005,0.0002")
        .with("stops.txt", "stop_lat,stop_lon,east,north\n0,10.005,1113751.5054,22.2639");
    desk.fails("join points.csv stops.txt", 1, "--blocks-location");
    let distance = |options| desk.ok(&format!("join points.csv stops.txt {options}")).column("near_distance");
    assert_eq!(distance("--blocks-location stop_lon,stop_lat"), "22.115");
    assert_eq!(distance("--blocks-location east,north --blocks-crs EPSG:3857"), "0.000");
    assert_eq!(distance("--blocks-location stop_lat,stop_lon"), "22.115");
    desk.fails("join points.csv points.csv --blocks-location lon,lon", 2, "could be degrees");
    desk.fails("join points.csv streets.geojson --blocks-location a,b", 2, "geometry of its own");
}

#[test]
fn decimal_commas_in_the_coordinates_make_a_dot_ambiguous() {
    let desk = Desk::new().with("points.csv", "lon;lat;cost\n10,005;0,0002;1.200\n10,005;0,0002;950");
    desk.fails("summarize points.csv streets.geojson --within inf --sum cost", 1, "thousands mark");
}

#[test]
fn json_groups_by_value_and_finds_a_key_that_comes_late() {
    let row = |more: &str| format!("{{\"lon\":10.005,\"lat\":0.0002,{more}}}\n");
    let table =
        row(&format!("\"v\":1,\"note\":\"{:1000}\"", "")).repeat(3_000) + &row("\"v\":1.0,\"cost\":2.5");
    let desk = Desk::new().with("points.jsonl", table);
    let summary = |options| desk.ok(&format!("summarize points.jsonl streets.geojson --within 50 {options}"));
    assert_eq!(summary("--by v").column("count"), "3001");
    assert_eq!(summary("--by v --sum cost").column("cost_sum"), "2.500");
}

#[test]
fn repeated_names_are_numbered_where_a_format_needs_distinct_ones() {
    let desk = Desk::new().with("points.csv", "a,a,a_2,lon,lat,,\n1,2,3,10.005,0.0002,,");
    desk.ok("join points.csv streets.geojson -o out.jsonl");
    assert!(desk.read("out.jsonl").starts_with(r#"{"a":"1","a_3":"2","a_2":"3","#));
    desk.ok("join points.csv streets.geojson -o out.parquet");
    let names: Vec<_> =
        desk.read_parquet("out.parquet").schema().fields().iter().map(|field| field.name().clone()).collect();
    assert_eq!(names[..7], ["a", "a_3", "a_2", "lon", "lat", "", "_2"]);
}

#[test]
fn rows_that_are_taken_for_a_title_are_counted() {
    assert!(joined("a,b\n1,2\nlon,lat\n10.005,0.0002", "").log.contains("left out as a title: 2"));
}

#[test]
fn two_encodings_never_share_a_file() {
    let desk = Desk::new()
        .with("points.csv", b"name,lon,lat\nM\xfcller,10.005,0.0002")
        .with("stops.csv", "name,code,lon,lat\nMühle,m,10,0");
    desk.fails("join points.csv stops.csv --keep name", 1, "line 2: the text is not UTF-8");
    assert_eq!(
        desk.ok("join points.csv stops.csv --keep code --where block.name!='x'").column("near_code"),
        "m"
    );
}

#[test]
fn lines_come_before_their_labels_places_even_below_a_point() {
    let desk = Desk::new()
        .with("points.csv", "lon,lat\n10.005,0.0002")
        .with("mixed.csv", "lon,lat,geom\n11,1,POINT(11 1)\n10,0,\"SRID=4326;LINESTRING(10 0 5,10.01 0 6)\"");
    assert_eq!(desk.ok("join points.csv mixed.csv").column("near_distance"), "22.115");
}
