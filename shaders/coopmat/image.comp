// The `coopmat` back end's picture. A workgroup's tile is a run of pixels in one row.

void main() {
    ivec2 at = ivec2(gl_WorkGroupID.x * TILE + FIRST_ROW + LANE, gl_WorkGroupID.y);
    if (LANE < ROWS) NET_enter(point_at(at), view.inputs);
    NET_forward();
    if (LANE < ROWS) put(at, NET_colours[FIRST_ROW + LANE].rgb);
}
