"""Runs exported GLSL in Chromium's WebGL 2."""

import base64

import numpy as np
from browser import offline_browser
from jobs import Job, read_jobs

DRAW = """async ({ fragment, textures, flipped, points, inputs, rows }) => {
    const gl = new OffscreenCanvas(1, 1).getContext("webgl2");
    gl.getExtension("EXT_color_buffer_float");
    const program = gl.createProgram();
    const vertex = `#version 300 es
        void main() { gl_Position = vec4(gl_VertexID == 1 ? 3 : -1, gl_VertexID == 2 ? 3 : -1, 0, 1); }`;
    for (const [stage, source] of [[gl.VERTEX_SHADER, vertex], [gl.FRAGMENT_SHADER, fragment]]) {
        const shader = gl.createShader(stage);
        gl.shaderSource(shader, source);
        gl.compileShader(shader);
        if (!gl.getShaderParameter(shader, gl.COMPILE_STATUS)) throw new Error(gl.getShaderInfoLog(shader));
        gl.attachShader(program, shader);
    }
    gl.linkProgram(program);
    gl.useProgram(program);
    let unit = 0;
    const bind = (name, filter) => {
        const texture = gl.createTexture();
        gl.activeTexture(gl.TEXTURE0 + unit);
        gl.bindTexture(gl.TEXTURE_2D, texture);
        gl.texParameteri(gl.TEXTURE_2D, gl.TEXTURE_MIN_FILTER, filter);
        gl.texParameteri(gl.TEXTURE_2D, gl.TEXTURE_MAG_FILTER, filter);
        gl.uniform1i(gl.getUniformLocation(program, name), unit++);
        return texture;
    };
    for (const [name, png] of Object.entries(textures)) {
        const file = new Blob([Uint8Array.from(atob(png), letter => letter.charCodeAt(0))]);
        const imageOrientation = flipped ? "flipY" : "from-image";
        const image = await createImageBitmap(file, { premultiplyAlpha: "none", imageOrientation });
        bind(name, gl.LINEAR);
        gl.texImage2D(gl.TEXTURE_2D, 0, gl.RGBA8, gl.RGBA, gl.UNSIGNED_BYTE, image);
    }
    const count = points.length / inputs;
    bind("test_points", gl.NEAREST);
    gl.texImage2D(gl.TEXTURE_2D, 0, gl.R32F, inputs, count, 0, gl.RED, gl.FLOAT, new Float32Array(points));
    const target = bind("", gl.NEAREST);
    gl.texStorage2D(gl.TEXTURE_2D, 1, gl.RGBA32F, rows, count);
    gl.bindFramebuffer(gl.FRAMEBUFFER, gl.createFramebuffer());
    gl.framebufferTexture2D(gl.FRAMEBUFFER, gl.COLOR_ATTACHMENT0, gl.TEXTURE_2D, target, 0);
    gl.viewport(0, 0, rows, count);
    gl.drawArrays(gl.TRIANGLES, 0, 3);
    const values = new Float32Array(4 * rows * count);
    gl.readPixels(0, 0, rows, count, gl.RGBA, gl.FLOAT, values);
    if (gl.getError()) throw new Error(`WebGL failed. ${gl.getProgramInfoLog(program)}`);
    return [...values];
}"""


def fragment(job: Job) -> str:
    """A row of pixels has the outputs of one point."""
    return f"""#version 300 es
precision highp float;
precision highp int;
{job.code}
uniform highp sampler2D test_points;
out vec4 test_colour;
void main() {{
    float test_x[16], test_y[16];
    for (int n = 0; n < 16; n++) test_y[n] = 0.0;
    for (int n = 0; n < {job.points.shape[1]}; n++) test_x[n] = texelFetch(test_points, ivec2(n, gl_FragCoord.y), 0).r;
    {job.call()[0]}
    int first = 4 * int(gl_FragCoord.x);
    test_colour = vec4(test_y[first], test_y[first + 1], test_y[first + 2], test_y[first + 3]);
}}"""


def main() -> None:
    with offline_browser() as browser:
        page = browser.new_page()
        for job in read_jobs():
            outputs = job.call()[1]
            arguments = {
                "fragment": fragment(job),
                "textures": {path.stem: base64.b64encode(path.read_bytes()).decode() for path in job.textures},
                "flipped": job.flipped,
                "points": job.points.ravel().tolist(),
                "inputs": job.points.shape[1],
                "rows": -(-outputs // 4),
            }
            job.save(np.reshape(page.evaluate(DRAW, arguments), (len(job.points), -1))[:, :outputs])


if __name__ == "__main__":
    main()
