#pragma once

#include <kinet/models/catalogue.h>

// What the catalogue is filled with.
namespace kinet {

// Each adds what all entries of a task have: its settings, an example batch and inference on it.
void complete_interpolation_entry(ModelInfo& info);
void complete_flow_entry(ModelInfo& info);
void complete_tracking_entry(ModelInfo& info);

// Each is in the entry.cpp of its model's folder.
void register_ifrnets();
void register_rpknet();
void register_neuflows();
void register_dla();

}  // namespace kinet
