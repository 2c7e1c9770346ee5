"""For each `POINT;LINE` of WKT on standard input: the closest place, and the distance and fraction along."""

import sys

import shapely

for point, line in [shapely.from_wkt(pair.split(";")) for pair in sys.stdin]:
    along = line.project(point)
    print(*shapely.shortest_line(line, point).coords[0], along, along / line.length)
