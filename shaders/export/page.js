"use strict";

const data = JSON.parse(document.getElementById("data").textContent);
const canvas = document.querySelector("canvas");
const playButton = document.getElementById("play");
const about = document.getElementById("about");

// A drag past this many pixels would turn the camera over the top.
const MOST_TILT = 150;
const SLOW_FRAME_SECONDS = 0.05;

const VERTEX = `#version 300 es
void main() { gl_Position = vec4(gl_VertexID == 1 ? 3 : -1, gl_VertexID == 2 ? 3 : -1, 0, 1); }`;
const FRAGMENT = `#version 300 es
precision highp float;
precision highp int;
uniform vec3 iResolution;
uniform float iTime;
uniform vec4 iMouse;
${document.getElementById("shader").textContent}
out vec4 pupil_colour;
void main() { mainImage(pupil_colour, gl_FragCoord.xy); }`;

const state = { time: 0, isPlaying: false, drag: [0, 0], scale: 1, lastFrame: null, isFrameDue: false, draw: null };

function report(error) {
    document.getElementById("problem").textContent = error.message;
}

function link(gl) {
    const program = gl.createProgram();
    const shaders = [[gl.VERTEX_SHADER, VERTEX], [gl.FRAGMENT_SHADER, FRAGMENT]].map(([stage, source]) => {
        const shader = gl.createShader(stage);
        gl.shaderSource(shader, source);
        gl.compileShader(shader);
        gl.attachShader(program, shader);
        return shader;
    });
    gl.linkProgram(program);
    if (!gl.getProgramParameter(program, gl.LINK_STATUS)) {
        const logs = [...shaders.map(shader => gl.getShaderInfoLog(shader)), gl.getProgramInfoLog(program)];
        throw new Error(`This browser could not compile the network.\n${logs.join("")}`);
    }
    return program;
}

// The image is data, so the browser must not treat its channels as colour or as coverage.
async function uploadTexture(gl) {
    const bytes = Uint8Array.from(atob(data.texture), letter => letter.charCodeAt(0));
    const asData = { premultiplyAlpha: "none", colorSpaceConversion: "none" };
    const image = await createImageBitmap(new Blob([bytes], { type: "image/png" }), asData);
    if (Math.max(image.width, image.height) > gl.getParameter(gl.MAX_TEXTURE_SIZE)) {
        throw new Error(`This device has no textures of ${image.width}x${image.height}, which the network needs.`);
    }
    gl.bindTexture(gl.TEXTURE_2D, gl.createTexture());
    gl.texImage2D(gl.TEXTURE_2D, 0, gl.RGBA8, gl.RGBA, gl.UNSIGNED_BYTE, image);
    gl.texParameteri(gl.TEXTURE_2D, gl.TEXTURE_MIN_FILTER, gl.LINEAR);
}

async function start() {
    const gl = canvas.getContext("webgl2", { alpha: false, antialias: false, preserveDrawingBuffer: true });
    if (!gl) throw new Error("This page needs WebGL 2, which this browser lacks or has turned off.");
    if (data.texture) await uploadTexture(gl);
    const program = link(gl);
    const place = name => gl.getUniformLocation(program, name);
    gl.useProgram(program);
    state.draw = () => {
        gl.viewport(0, 0, canvas.width, canvas.height);
        gl.uniform3f(place("iResolution"), canvas.width, canvas.height, 1);
        gl.uniform1f(place("iTime"), state.time);
        gl.uniform4f(place("iMouse"), ...state.drag, 0, 0);
        if (data.controls.length) gl.uniform1fv(place("pupil_controls"), data.controls.map(control => control.value));
        gl.drawArrays(gl.TRIANGLES, 0, 3);
    };
    requestFrame();
}

function requestFrame() {
    if (!state.isFrameDue) requestAnimationFrame(frame);
    state.isFrameDue = true;
}

function moved(motion) {
    if (motion.kind === "swing") return Math.sin(0.5 * state.time);
    const turns = (state.time - motion.start) / (motion.end - motion.start);
    return 2 * (turns - Math.floor(turns)) - 1;
}

// A slow device plays with fewer pixels, and gets all of them in a pause.
function advance(now) {
    const seconds = (now - (state.lastFrame ?? now)) / 1000;
    state.lastFrame = now;
    state.time += Math.min(seconds, 1);
    state.scale = Math.min(1, Math.max(0.2, state.scale * (seconds > SLOW_FRAME_SECONDS ? 0.85 : 1.01)));
    for (const control of data.controls.filter(control => control.motion)) control.set(moved(control.motion));
    requestFrame();
}

function frame(now) {
    state.isFrameDue = false;
    if (!state.draw) return;
    if (state.isPlaying) advance(now);
    const scale = devicePixelRatio * (state.isPlaying ? Math.ceil(5 * state.scale) / 5 : 1);
    const [width, height] = [canvas.clientWidth, canvas.clientHeight].map(side => Math.max(1, Math.round(side * scale)));
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
    state.draw();
    canvas.dataset.frames = Number(canvas.dataset.frames ?? 0) + 1;
}

function play(isPlaying) {
    state.isPlaying = isPlaying;
    state.lastFrame = null;
    playButton.textContent = isPlaying ? "Pause" : "Play";
    requestFrame();
}

function addControl(control) {
    const isMenu = control.choices.length > 0;
    const input = document.createElement(isMenu ? "select" : "input");
    const output = document.createElement("output");
    if (isMenu) input.append(...control.choices.map((choice, number) => new Option(choice, number)));
    else Object.assign(input, { type: "range", min: control.min, max: control.max, step: "any" });
    control.set = value => {
        control.value = input.value = value;
        output.textContent = Number(value.toPrecision(3));
    };
    control.set(control.value);
    input.name = control.label;
    input.addEventListener("input", () => {
        control.set(Number(input.value));
        if (control.motion) play(false);
        requestFrame();
    });
    const label = document.createElement("label");
    label.append(control.label, input, ...(isMenu ? [] : [output]));
    about.before(label);
}

function followPointer() {
    canvas.style.cursor = "grab";
    let last = null;
    canvas.addEventListener("pointerdown", event => {
        canvas.setPointerCapture(event.pointerId);
        last = event;
    });
    canvas.addEventListener("lostpointercapture", () => (last = null));
    canvas.addEventListener("pointermove", event => {
        if (!last) return;
        state.drag[0] += event.clientX - last.clientX;
        state.drag[1] = Math.max(-MOST_TILT, Math.min(MOST_TILT, state.drag[1] + event.clientY - last.clientY));
        last = event;
        requestFrame();
    });
}

document.title = data.name;
about.textContent = `${data.name}: ${data.network}, learned with Pupil\n${data.note}`.trim();
data.controls.forEach(addControl);
if (data.orbits) followPointer();
playButton.hidden = !data.isAnimated;
playButton.addEventListener("click", () => play(!state.isPlaying));
play(data.isAnimated && !matchMedia("(prefers-reduced-motion: reduce)").matches);
new ResizeObserver(requestFrame).observe(canvas);
canvas.addEventListener("webglcontextlost", event => {
    // This asks the browser to restore it.
    event.preventDefault();
    state.draw = null;
});
canvas.addEventListener("webglcontextrestored", () => start().catch(report));
start().catch(report);
