"""The coherent learner: its circuit on a device, and the accuracy of one shot."""
