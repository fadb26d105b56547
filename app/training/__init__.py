"""What any task needs in order to be trained: settings, the assembly and the trainer."""
