//! Draws the manual's pictures from the library's own answers: `cargo run --example pictures`.

use std::error::Error;
use std::path::{Path, PathBuf};

use geo_types::Geometry;
use nearblock::{Blocks, Detail, Hit, Index, Keys, Planar, Points, Question, Rows};
use nearblock_harness::shape::{Shape, Xy};
use plotters::prelude::*;
use wkt::TryFromWkt;

const GREY: RGBColor = RGBColor(0xaa, 0xaa, 0xaa);
const FOUND: RGBColor = RGBColor(0x00, 0x72, 0xb2);
const TIE: RGBColor = RGBColor(0xd5, 0x5e, 0x00);

/// Each block with its label, and where that is written.
type Scene<'a> = [(&'a str, &'a str, Xy)];

const STREETS: &Scene = &[
    ("LINESTRING(0 0,100 0)", "0 Elm", [0.0, 3.0]),
    ("LINESTRING(0 50,100 50)", "1 Oak", [0.0, 53.0]),
    ("LINESTRING(50 -10,50 60)", "2 Ash", [52.0, 56.0]),
    ("LINESTRING(100 0,100 50)", "3 Elm", [102.0, 24.0]),
];
const STOPS: &Scene = &[
    ("POINT(20 20)", "a", [17.0, 25.0]),
    ("POINT(50 20)", "b", [49.0, 25.0]),
    ("POINT(90 50)", "c", [89.0, 55.0]),
];
const PARK: &Scene = &[("POLYGON((0 0,100 0,100 50,0 50,0 0))", "0", [2.0, 3.0])];
const POINT: Xy = [30.0, 10.0];

fn main() -> Result<(), Box<dyn Error>> {
    let folder = std::env::args_os().nth(1).map_or_else(|| PathBuf::from("docs/pictures"), PathBuf::from);
    let draw = |name: &str, scene: &Scene, question: Question<'_>, rows: Rows<'_>, points: &[Xy], radius| {
        let geometries: Vec<_> =
            scene.iter().map(|block| Geometry::try_from_wkt_str(block.0)).collect::<Result<_, _>>()?;
        let index = Index::new(&Blocks::from_geometries(Planar, geometries.iter().map(Some))?)?;
        let answers = index.prepare(question.details([Detail::Closest]))?.answer(rows)?;
        let ties =
            points.iter().enumerate().flat_map(|(row, &point)| answers.row(row).map(move |hit| (point, hit)));
        picture(&folder.join(format!("{name}.svg")), scene, &geometries, &ties.collect::<Vec<_>>(), radius)
    };
    let one = Rows::from(Points::planar(&POINT[..1], &POINT[1..])?);
    let (names, ids) = (Keys::new(["Elm", "Oak", "Ash", "Elm"].map(Some)), Keys::new([0, 1, 2].map(Some)));
    draw("k-nearest", STREETS, Question::k_nearest(3), one, &[POINT], None)?;
    draw("within", STREETS, Question::all().within(20.0), one, &[POINT], Some(20.0))?;
    draw("subset", STREETS, Question::nearest().subset(&[false, true, true, true]), one, &[POINT], None)?;
    draw(
        "match",
        STREETS,
        Question::nearest().matching(&names),
        one.keys(&names.find([Some("Oak")])),
        &[POINT],
        None,
    )?;
    draw("boundary", PARK, Question::nearest().boundary(), one, &[POINT], None)?;
    draw("details", STREETS, Question::nearest().details(Detail::ALL), one, &[POINT], None)?;
    let (stops, own) =
        (Points::planar(&[20.0, 50.0, 90.0], &[20.0, 20.0, 50.0])?, ids.find([0, 1, 2].map(Some)));
    let points: Vec<_> = stops.iter().collect();
    draw("exclude", STOPS, Question::nearest().excluding(&ids), Rows::from(stops).ids(&own), &points, None)
}

fn picture(
    path: &Path,
    scene: &Scene,
    geometries: &[Geometry],
    ties: &[(Xy, Hit)],
    radius: Option<f64>,
) -> Result<(), Box<dyn Error>> {
    const SCALE: f64 = 3.0;
    let pixel = |[x, y]: Xy| ((16.0 + SCALE * x) as i32, (200.0 - SCALE * y) as i32);
    let canvas = SVGBackend::new(path, (380, 244)).into_drawing_area();
    let write = |text: &str, at: Xy, colour: &RGBColor| {
        canvas.draw_text(text, &("sans-serif", 16).into_font().color(colour), (pixel(at).0, pixel(at).1 - 8))
    };
    canvas.fill(&WHITE)?;
    for (block, (geometry, (_, label, at))) in geometries.iter().zip(scene).enumerate() {
        let colour = if ties.iter().any(|(_, hit)| hit.block == block) { FOUND } else { GREY };
        for path in Shape::new(Some(geometry), [f64::MAX; 2]).paths() {
            canvas.draw(&PathElement::new(
                path.iter().copied().map(pixel).collect::<Vec<_>>(),
                colour.stroke_width(3),
            ))?;
        }
        write(label, *at, &BLACK)?;
    }
    for &(point, hit) in ties {
        let closest = hit.closest.ok_or("every hit has a closest place")?;
        canvas.draw(&PathElement::new([pixel(point), pixel(closest)], TIE.stroke_width(2)))?;
        canvas.draw(&Circle::new(pixel(point), 4, BLACK.filled()))?;
        radius.map(|radius| canvas.draw(&Circle::new(pixel(point), SCALE * radius, GREY))).transpose()?;
        write(
            &hit.distance.to_string(),
            [
                (point[0] + closest[0]) / 2.0 + 1.0,
                (point[1] + closest[1]) / 2.0 - 4.0 + 3.5 * f64::from(point[0] == closest[0]),
            ],
            &TIE,
        )?;
        if let Hit {
            along: Some(along),
            side: Some(side),
            bearing: Some(bearing),
            margin: Some(margin),
            ..
        } = hit
        {
            canvas.draw(&PathElement::new([pixel([0.0, -2.0]), pixel([along, -2.0])], TIE))?;
            write(&format!("along {along}"), [5.0, -7.0], &TIE)?;
            write(&format!("side {side:?}, margin {margin}"), [0.0, 23.0], &TIE)?;
            write(&format!("bearing {bearing}"), [0.0, 17.0], &TIE)?;
        }
    }
    Ok(canvas.present()?)
}
