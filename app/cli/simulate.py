"""`simulate`: the flow round the bodies of a FLOW.toml, or round the plunging foil."""

from ..wording import format_time
from . import options


def simulate(config: options.Config = None, out: options.Out = None) -> None:
    """Simulate the flow round moving bodies; with no --config, the plunging foil."""
    import tomli_w

    from ..files import write_text
    from ..runs.cases import FOIL
    from ..runs.folder import new_folder
    from ..runs.settings import load_flow_settings
    from ..simulation.jobs import RESULTS, run_plan
    from ..terminal import console

    flow = FOIL if config is None else load_flow_settings(config)
    plan = flow.simulation_plan()
    folder = new_folder(out, "simulate")
    rows, columns = plan.solver_grid().shape
    console.print(
        f"Reynolds number {plan.reference_velocity * plan.reference_length / plan.viscosity:.4g}, "
        f"{columns} x {rows} cells, {plan.resolution:g} along the smallest body; "
        f"from rest at t = {format_time(plan.t_range[0])}, "
        f"recording t = {format_time(plan.start)} to {format_time(plan.t_range[1])}"
    )
    run_plan(plan, folder)

    # [data] and [run] describe other files than these.
    table = flow.model_dump(mode="json", exclude_unset=True, exclude_none=True, exclude={"data", "run"})
    for body in table.get("body", ()):
        body.pop("converted_from", None)  # the simulated data is in the bodies' own numbers
    table["reference"] = {"length": plan.reference_length, "velocity": plan.reference_velocity}
    table["simulation"] = plan.settings.model_dump(mode="json")
    write_text(folder / "flow.toml", tomli_w.dumps(table))
    console.print(f"Wrote {', '.join(RESULTS)} and flow.toml in {folder}. To reconstruct it:")
    console.print(
        f"  wakelens reconstruct {folder / 'velocity.npz'} --config {folder / 'flow.toml'} "
        f"--truth {folder / 'truth.npz'}"
    )
