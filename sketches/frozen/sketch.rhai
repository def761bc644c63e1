// A saved fit inside another shader: the sky is a network, learned from the `clouds` starter.
let sky = frozen("sky");

// `fits` defines `vec3 sky(vec2 xy, float parameter)` in the shader. It works at any point and any size.
draw(target("picture"), #{ fragment: "lake.frag", fits: #{ sky: sky } });
