#include <kinet/apps/entries.h>

int main(int argc, char** argv) { return kinet::apps::KINET_ENTRY(argc, argv); }
