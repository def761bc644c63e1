// Only the depth is wanted, and the rasterizer writes that.
void main() {}
