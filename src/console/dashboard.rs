//! Draws the console. It must stay usable at 80×24.

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::{Color, Style, Stylize};
use ratatui::symbols::Marker;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Axis, Block, BorderType, Chart, Dataset, GraphType, Padding, Paragraph};

use super::sliders::Sliders;
use super::state::{Console, Tone};
use crate::diagnostic::printable;
use crate::live::{LearnerStatus, Status, command};

const TRAINING: Color = Color::Cyan;
const HELD_OUT: Color = Color::Magenta;
const MUTED: Color = Color::DarkGray;
const SIDE_WIDTH: u16 = 36;

fn boxed<'a>(title: impl Into<Line<'a>>) -> Block<'a> {
    Block::bordered()
        .border_type(BorderType::Rounded)
        .border_style(MUTED)
        .padding(Padding::horizontal(1))
        .title(title)
        .title_style(Color::Reset)
}

pub fn draw(frame: &mut Frame, console: &mut Console) {
    let area = frame.area();
    let status = &console.status;
    let error =
        status.error.as_ref().map(|error| wrapped(&error.render(), area.width.saturating_sub(4))).unwrap_or_default();
    let error_height = if error.is_empty() || console.long_reply.is_some() {
        0
    } else {
        (error.len() as u16 + 2).min(area.height / 3)
    };
    let mut side_rows = status_rows(status);
    let room = (area.height.saturating_sub(2 + error_height) * 3 / 5).min(22);
    let top_height = if console.long_reply.is_some() {
        0
    } else if status.learner.is_some() {
        room
    } else {
        room.min((side_rows.len() + Sliders::count(status)).max(status.timings.len()) as u16 + 2)
    };
    let heights = [
        Constraint::Length(1),
        Constraint::Length(top_height),
        Constraint::Length(error_height),
        Constraint::Fill(1),
        Constraint::Length(1),
    ];
    let [header, top, error_area, log, prompt] = Layout::vertical(heights).areas(area);
    let [side, main] = Layout::horizontal([Constraint::Length(SIDE_WIDTH), Constraint::Fill(1)]).areas(top);
    draw_header(frame, header, status);
    let title = status.learner.as_ref().map_or(" sketch ".into(), |learner| format!(" {} ", printable(&learner.name)));
    // In a small box, the last status rows are dropped to make room for a few sliders.
    let rows = usize::from(side.height.saturating_sub(2));
    side_rows.truncate(rows.saturating_sub(Sliders::count(status).min(3)));
    let (sliders, caption) = console.sliders.rows(status, rows - side_rows.len());
    side_rows.extend(sliders);
    frame.render_widget(Paragraph::new(side_rows).block(boxed(title).title_bottom(caption.fg(MUTED))), side);
    match &status.learner {
        Some(learner) => draw_chart(frame, main, learner, status),
        None => frame.render_widget(
            Paragraph::new(timings(status).into_iter().map(Line::from).collect::<Vec<_>>()).block(boxed(" passes ")),
            main,
        ),
    }
    let title = if status.generation > 0 {
        " error: the last good sketch is still running "
    } else {
        " error: waiting for a good save "
    };
    let lines: Vec<Line> = error.into_iter().map(Line::from).collect();
    frame.render_widget(Paragraph::new(lines).block(boxed(title.red().bold()).border_style(Color::Red)), error_area);
    draw_log(frame, log, console);
    draw_prompt(frame, prompt, console);
}

fn draw_header(frame: &mut Frame, area: Rect, status: &Status) {
    let state = match (&status.error, status.loading) {
        (_, true) => "loading…".yellow(),
        (Some(_), _) => "load failed".red(),
        _ => format!("generation {}", status.generation).green(),
    };
    let name = status.sketch.rsplit(['/', '\\']).next().unwrap_or_default();
    let dot = " · ".fg(MUTED);
    let parts = [
        " pupil ".bold().reversed(),
        format!(" {}", printable(name)).bold(),
        dot.clone(),
        state,
        status.recorded.map(|frames| format!(" ● recording, {frames} frames").red().bold()).unwrap_or_default(),
        dot,
        printable(&status.device).into(),
    ];
    frame.render_widget(Line::from(parts.to_vec()), area);
}

fn status_row<'a>(name: &str, value: impl Into<Span<'a>>) -> Line<'a> {
    Line::from(vec![format!("{name:<9.9} ").fg(Color::Gray).dim(), value.into()])
}

fn status_rows(status: &Status) -> Vec<Line<'static>> {
    let mut lines = Vec::new();
    if let Some(learner) = &status.learner {
        let (ready, all) = learner.slices;
        let state =
            if learner.learning && ready < all { format!("sampling {ready}/{all}") } else { learner.state().into() };
        let colour = if learner.learning { Color::Green } else { Color::Yellow };
        lines.push(status_row("step", format!("{} · {state}", learner.step).fg(colour)));
        let losses = learner.losses.map(|losses| [losses.training, losses.held_out].map(|loss| format!("{loss:.2e}")));
        let [training, held_out] = losses.unwrap_or_else(|| ["–".into(), "–".into()]);
        lines.extend([status_row("loss", training.fg(TRAINING)), status_row("held-out", held_out.fg(HELD_OUT))]);
        lines.push(status_row("back end", format!("{} · {}", learner.backend, learner.recipe)));
    }
    lines.push(status_row("frame", format!("{:.1} ms · {}", 1e3 * status.frame_seconds, printable(&status.view))));
    lines.push(status_row("time", format!("{:.2} s{}", status.time, if status.paused { " · paused" } else { "" })));
    lines.push(status_row(
        "parameter",
        format!("{:+.3}{}", status.parameter, if status.pinned { " · held" } else { "" }),
    ));
    let speed = (status.speed != 1.0 && status.generation > 0).then(|| format!("×{}", status.speed));
    let clock: Vec<_> =
        speed.into_iter().chain(status.span.map(|[start, end]| format!("loop {start}…{end} s"))).collect();
    if !clock.is_empty() {
        lines.push(status_row("clock", clock.join(" · ")));
    }
    lines
}

fn timings(status: &Status) -> Vec<String> {
    status.timings.iter().map(|(name, seconds)| format!("{:.2} ms {}", 1e3 * seconds, printable(name))).collect()
}

fn draw_chart(frame: &mut Frame, area: Rect, learner: &LearnerStatus, status: &Status) {
    let curve = |loss: fn(&crate::engine::Point) -> f64| -> Vec<(f64, f64)> {
        learner.history.iter().map(|point| (point.step as f64, loss(point).max(1e-12).log10())).collect()
    };
    let training = curve(|point| point.losses.training);
    let held_out = curve(|point| point.losses.held_out);
    let levels = || training.iter().chain(&held_out).map(|&(_, level)| level);
    let low = levels().reduce(f64::min).unwrap_or(-4.0).floor();
    let high = levels().reduce(f64::max).unwrap_or(0.0).ceil().max(low + 1.0);
    let decades = if high - low < f64::from(area.height) / 2.0 {
        (low as i32..=high as i32).collect()
    } else {
        vec![low as i32, high as i32]
    };
    let line =
        |points, colour| Dataset::default().marker(Marker::Braille).graph_type(GraphType::Line).fg(colour).data(points);
    let mut times = timings(status);
    while times.len() > 1 && Line::from(times.join(" · ")).width() + 4 > area.width.into() {
        times.pop();
    }
    let block =
        boxed(format!(" loss · {} ", learner.network)).title_bottom(format!(" {} ", times.join(" · ")).fg(MUTED));
    let chart = Chart::new(vec![line(&training, TRAINING), line(&held_out, HELD_OUT)])
        .block(block)
        .x_axis(Axis::default().bounds([0.0, learner.step.max(1) as f64]))
        .y_axis(
            Axis::default()
                .style(MUTED)
                .bounds([low, high])
                .labels(decades.into_iter().map(|decade| format!("1e{decade}"))),
        );
    frame.render_widget(chart, area);
}

/// Breaks lines at spaces where it can.
fn wrapped(text: &str, width: u16) -> Vec<String> {
    let width = usize::from(width.max(1));
    let mut rows = Vec::new();
    for mut rest in text.lines() {
        while let Some((limit, _)) = rest.char_indices().nth(width) {
            let cut = rest[..limit].rfind(' ').filter(|&space| space > limit / 2).map_or(limit, |space| space + 1);
            rows.push(rest[..cut].to_owned());
            rest = &rest[cut..];
        }
        rows.push(rest.to_owned());
    }
    rows
}

fn draw_log(frame: &mut Frame, area: Rect, console: &mut Console) {
    let inner = boxed("").inner(area);
    let height = usize::from(inner.height);
    let newest_first =
        console.log.iter().rev().take(console.long_reply.unwrap_or(usize::MAX)).flat_map(|(tone, text)| {
            let style = match tone {
                Tone::Typed => Style::new().bold(),
                Tone::Plain => Style::new(),
                Tone::Good => Style::new().green(),
                Tone::Warning => Style::new().yellow(),
                Tone::Error => Style::new().red(),
            };
            wrapped(text, inner.width).into_iter().rev().map(move |row| Line::styled(row, style))
        });
    let rows: Vec<Line> = newest_first.take(console.scroll + height + 1).collect();
    let more = if rows.len() > height { " PgUp, PgDn " } else { "" };
    console.scroll = console.scroll.min(rows.len().saturating_sub(height));
    let mut shown: Vec<Line> = rows.into_iter().skip(console.scroll).take(height).collect();
    shown.reverse();
    frame.render_widget(
        Paragraph::new(shown).block(boxed(" log ").title(Line::from(more.fg(MUTED)).right_aligned())),
        area,
    );
}

fn draw_prompt(frame: &mut Frame, area: Rect, console: &Console) {
    let input = &console.prompt.input;
    let scroll = input.visual_scroll(usize::from(area.width.saturating_sub(3)));
    let hint = match command::usage(input.value()) {
        Some(usage) => format!("   {usage}"),
        None if input.value().is_empty() => "reset, save, learn, help · Tab completes".into(),
        None => String::new(),
    };
    let [mark, text] = Layout::horizontal([Constraint::Length(2), Constraint::Fill(1)]).areas(area);
    frame.render_widget("> ".cyan().bold(), mark);
    frame.render_widget(
        Paragraph::new(Line::from(vec![input.value().into(), hint.fg(MUTED)])).scroll((0, scroll as u16)),
        text,
    );
    frame.set_cursor_position((text.x + input.visual_cursor().saturating_sub(scroll) as u16, text.y));
}
