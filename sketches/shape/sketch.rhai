// A mesh as a distance field in 8 KiB, marched by rays. Drag to orbit, and try another budget or your own mesh.
let elephant = mesh("elephant.obj");
learn(sdf(elephant), #{ budget: "8KiB" });
