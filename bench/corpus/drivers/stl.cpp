#include "common.h"
#include <algorithm>
#include <map>
#include <queue>
#include <regex>
#include <sstream>
#include <unordered_map>

int main() {
    const std::string text((char *)make_text(2 << 20), 2 << 20);
    std::istringstream in(text);
    std::vector<std::string> words;
    for (std::string word; in >> word;)
        words.push_back(word);

    std::unordered_map<std::string, int> counts;
    std::map<std::pair<std::string, std::string>, int> pairs;
    for (size_t i = 1; i < words.size(); i++) {
        counts[words[i]]++;
        pairs[{words[i - 1], words[i]}]++;
    }
    std::priority_queue<std::pair<int, std::string>> common;
    for (auto &[pair, count] : pairs)
        common.emplace(count * counts[pair.first], pair.second);
    std::ostringstream out;
    for (int i = 0; i < 50000; i++, common.pop())
        out << common.top().second << ' ' << common.top().first / 7.0 << '\n';

    std::sort(words.begin(), words.end());
    out << words[words.size() / 2];
    out << std::regex_replace(text.substr(0, 100000), std::regex("(\\w+)e (t\\w*)"), "$2 $1");
    sum(out.str().data(), out.str().size());
    return done("stl");
}
