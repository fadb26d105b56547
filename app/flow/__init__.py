"""The task of recovering pressure and loads from a flow's velocity."""
