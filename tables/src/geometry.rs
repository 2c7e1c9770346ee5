//! Going through the paths of a geometry of any kind.

use geo_types::{
    Coord, Geometry, GeometryCollection, LineString, MultiLineString, MultiPoint, MultiPolygon, Point,
    Polygon,
};

/// The same geometry with each of its points, lines and rings replaced.
pub(crate) fn map_paths(geometry: &Geometry, replace: &dyn Fn(&[Coord]) -> Vec<Coord>) -> Geometry {
    let point = |point: &Point| Point(replace(&[point.0])[0]);
    let line = |line: &LineString| LineString(replace(&line.0));
    let polygon = |polygon: &Polygon| {
        Polygon::new(line(polygon.exterior()), polygon.interiors().iter().map(line).collect())
    };
    match geometry {
        Geometry::Point(only) => point(only).into(),
        Geometry::Line(only) => line(&only.into()).into(),
        Geometry::LineString(only) => line(only).into(),
        Geometry::Polygon(only) => polygon(only).into(),
        Geometry::Rect(only) => polygon(&only.to_polygon()).into(),
        Geometry::Triangle(only) => polygon(&only.to_polygon()).into(),
        Geometry::MultiPoint(parts) => MultiPoint(parts.iter().map(point).collect()).into(),
        Geometry::MultiLineString(parts) => MultiLineString(parts.iter().map(line).collect()).into(),
        Geometry::MultiPolygon(parts) => MultiPolygon(parts.iter().map(polygon).collect()).into(),
        Geometry::GeometryCollection(parts) => Geometry::GeometryCollection(GeometryCollection(
            parts.iter().map(|part| map_paths(part, replace)).collect(),
        )),
    }
}

/// Shows `visit` every vertex that is finite.
pub(crate) fn for_each_vertex(geometries: &[Option<Geometry>], visit: impl FnMut([f64; 2])) {
    let visit = std::cell::RefCell::new(visit);
    let visit_path = |path: &[Coord]| {
        let finite = path.iter().filter(|coord| coord.x.is_finite() && coord.y.is_finite());
        finite.for_each(|&coord| visit.borrow_mut()(coord.into()));
    };
    for geometry in geometries.iter().flatten() {
        match geometry {
            // These are the many, and need no copy.
            Geometry::Point(point) => visit_path(&[point.0]),
            Geometry::LineString(line) => visit_path(&line.0),
            Geometry::Polygon(polygon) => [polygon.exterior()]
                .into_iter()
                .chain(polygon.interiors())
                .for_each(|ring| visit_path(&ring.0)),
            _ => {
                map_paths(geometry, &|path| {
                    visit_path(path);
                    path[..path.len().min(1)].to_vec()
                });
            }
        }
    }
}

/// As one polygon, whose even-odd rule finds the ring that each hole is in.
pub(crate) fn with_rings_together(geometry: Geometry) -> Geometry {
    match geometry {
        Geometry::MultiPolygon(parts) if parts.iter().any(|part| !part.interiors().is_empty()) => {
            let rings = parts
                .into_iter()
                .map(Polygon::into_inner)
                .flat_map(|(outer, holes)| std::iter::once(outer).chain(holes));
            Polygon::new(LineString::empty(), rings.collect()).into()
        }
        _ => geometry,
    }
}
